<template>
  <v-text-field v-model="typed" :label="label" :clearable="clearable" hide-details
                @change="commit(typed || '')" @click:clear="commit('')"></v-text-field>
</template>

<script>
module.exports = {
  data: () => ({typed: ""}),
  created() { this.typed = this.text; },
  watch: {
    text() { this.typed = this.text; },
  },
};
</script>
