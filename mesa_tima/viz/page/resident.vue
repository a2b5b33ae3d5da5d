<template>
  <div class="tima-profile">
    <div class="tima-profile-faint">{{ profile.home }}</div>
    <div class="tima-persona">
      <span v-for="[name, value] in profile.persona" :key="name">
        <span class="tima-profile-faint">{{ name }}</span> {{ value }}
      </span>
    </div>
    <h4>Trail</h4>
    <div class="tima-stops">
      <div v-if="!profile.stops.length">At home, before the first step.</div>
      <div v-for="(stop, i) in profile.stops" :key="i">
        <span class="tima-profile-faint">{{ stop.step }}</span>
        <i :style="{background: stop.colour}"></i>
        <span class="tima-stop-name" :title="stop.name">{{ stop.name }}</span>
        <span class="tima-profile-faint">{{ stop.detail }}</span>
      </div>
    </div>
    <div class="tima-parameters">
      <div v-for="[title, values] in profile.groups" :key="title">
        <h4>{{ title }}</h4>
        <div class="tima-values">
          <div v-for="[label, value] in values" :key="label">
            <div class="tima-profile-faint">{{ label }}</div>{{ value }}
          </div>
        </div>
      </div>
    </div>
  </div>
</template>

<style id="tima-profile">
.tima-profile { font-size: 12px; line-height: 1.35; }
.tima-profile h4 { margin-top: 6px; font-weight: 500; }
.tima-profile-faint { opacity: 0.65; }
.tima-persona { display: flex; flex-wrap: wrap; gap: 3px; margin-top: 4px; }
.tima-persona > span { padding: 1px 7px; border-radius: 10px; background: #8882; }
.tima-stops { max-height: 82px; overflow-y: auto; }
.tima-stops > div { display: flex; align-items: center; gap: 5px; white-space: nowrap; }
.tima-stops i { flex: none; width: 8px; height: 8px; border-radius: 50%; }
.tima-stop-name { flex: 1; overflow: hidden; text-overflow: ellipsis; }
.tima-parameters { display: flex; flex-wrap: wrap; gap: 0 16px; }
.tima-parameters > div { flex: auto; }
.tima-values { display: flex; gap: 10px; }
</style>
