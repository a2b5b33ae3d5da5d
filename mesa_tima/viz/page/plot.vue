<template>
  <div class="tima-plot" :aria-label="title">
    <div class="tima-plot-title">{{ title }}</div>
    <svg ref="svg" role="img">
      <g v-for="tick in ticks(top, 4)" :key="'y' + tick">
        <line :x1="x(0)" :x2="x(last)" :y1="y(tick)" :y2="y(tick)" stroke="#8884"></line>
        <text :x="x(0) - 5" :y="y(tick) + 4" text-anchor="end">{{ shown(tick) }}</text>
      </g>
      <text class="tima-plot-time" v-for="[step, label] in timeTicks" :key="'x' + step" :x="x(step)" y="112" text-anchor="middle">{{ label }}</text>
      <path v-for="(line, i) in lines" :key="'line' + line.label" :d="path(line.values)" :stroke="line.colour" :style="dashes[i]"></path>
    </svg>
    <div class="tima-plot-keys">
      <span v-for="line in lines" :key="line.label">
        <i :style="{background: line.colour}"></i>{{ line.label }} <b>{{ shown(line.values[line.values.length - 1]) }}</b>
      </span>
    </div>
  </div>
</template>

<script>
const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], DASH_PX = 6, LINE_PX = 2;

function roundGap(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * [1, 2, 5, 10].find(factor => power * factor * count >= span * (1 - 1e-9));
}

module.exports = {
  data: () => ({width: 200}),
  mounted() {
    this.observer = new ResizeObserver(([entry]) => { this.width = entry.contentRect.width; });
    this.observer.observe(this.$refs.svg.parentNode);
  },
  destroyed() { this.observer.disconnect(); },
  computed: {
    timeTicks() {
      if (!this.steps_a_day) return this.ticks(this.last, 5).map(step => [step, step || "step"]);
      const stepsAnHour = this.steps_a_day / 24, hours = this.last / stepsAnHour;
      const pxAnHour = this.x(stepsAnHour) - this.x(0);
      const gap = [3, 6, 12].find(gap => gap * pxAnHour >= 34) || 24 * Math.ceil(26 / (24 * pxAnHour));
      return Array.from({length: Math.floor(hours / gap) + 1}, (_, i) => [i * gap * stepsAnHour, this.hourLabel(i * gap)]);
    },
    // A line that lies on earlier ones leaves gaps through which they show.
    dashes() {
      const first = this.lines.map(line => this.lines.findIndex(other => this.coincide(line.values, other.values)));
      return first.map((group, i) => {
        const size = first.filter(other => other === group).length;
        const rank = first.slice(0, i).filter(other => other === group).length;
        if (!rank || this.lines[i].values.length < 2) return {};
        return {strokeDasharray: `${DASH_PX * (size - rank)} ${DASH_PX * rank}`, strokeLinecap: "butt"};
      });
    },
    last() { return Math.max(this.steps_a_day || 10, ...this.lines.map(line => line.values.length)); },
    top() {
      const most = this.lines.flatMap(line => line.values).reduce((a, b) => Math.max(a, b), 0) || 1;
      const gap = roundGap(most, 4);
      return gap * Math.ceil(most / gap - 1e-9);
    },
  },
  methods: {
    x(step) { return 36 + (this.width - 44) * step / this.last; },
    y(value) { return 97 - 90 * value / this.top; },
    hourLabel(hour) {
      if (hour % 24) return `${String(hour % 24).padStart(2, "0")}:00`;
      return this.weekday === null ? `day ${hour / 24 + 1}` : WEEKDAYS[(this.weekday + hour / 24) % 7];
    },
    coincide(a, b) {
      return a.reduce((sum, value, i) => sum + Math.abs(this.y(value) - this.y(b[i] ?? 0)), 0) <= LINE_PX * a.length;
    },
    ticks(end, count) {
      const gap = roundGap(end, count);
      return Array.from({length: Math.floor(end / gap + 1e-9) + 1}, (_, i) => i * gap);
    },
    shown(value) {
      if (value === null || value === undefined) return "";
      return this.is_share ? `${Number((100 * value).toPrecision(2))}%` : Number(value.toPrecision(3));
    },
    // An undefined value leaves a gap, and a lone one shows as a dot.
    path(values) {
      return values.map((value, i) => value === null ? "" :
        `${i && values[i - 1] !== null ? "L" : "M"}${this.x(i + 1)},${this.y(value)}h0`).join("");
    },
  },
};
</script>

<style id="tima-plot">
.tima-plot { border: 1px solid #8884; border-radius: 8px; padding: 8px 10px; font-size: 11px; }
.tima-plot-title { font-size: 14px; font-weight: 500; }
.tima-plot svg { display: block; width: 100%; height: 116px; overflow: visible; }
.tima-plot text { fill: currentColor; opacity: 0.65; }
.tima-plot path { fill: none; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
.tima-plot-keys { display: flex; flex-wrap: wrap; gap: 0 8px; white-space: nowrap; }
.tima-plot-keys i { display: inline-block; width: 8px; height: 8px; margin-right: 3px; border-radius: 50%; }
.tima-plot-keys b { font-weight: 500; }
</style>
