<template>
  <div class="tima-map" :style="{height}" :data-drawn="drawn">
    <div class="tima-map-area" ref="box"
         @pointerdown.stop.prevent="grab" @pointermove="drag" @pointerup="drop" @pointercancel="held = null"
         @wheel.prevent="wheel">
      <canvas ref="land"></canvas>
      <canvas ref="people" role="img" :aria-label="'Map of residents: ' + frame.legend.title"></canvas>
      <div class="tima-map-title">{{ title }}</div>
      <div class="tima-map-buttons" @pointerdown.stop>
        <button aria-label="Zoom in" @click="zoomBy(1.6, 0, 0)">+</button>
        <button aria-label="Zoom out" @click="zoomBy(1 / 1.6, 0, 0)">−</button>
        <button aria-label="Whole city" @click="fit">⌂</button>
      </div>
    </div>
    <div class="tima-map-foot">
      <div class="tima-map-legend">
        <div>{{ frame.legend.title }}</div>
        <div class="tima-map-keys" v-if="frame.legend.labels.length === frame.legend.colours.length">
          <span v-for="(label, i) in frame.legend.labels" :key="i">
            <i :style="{background: frame.legend.colours[i]}"></i>{{ label }}
          </span>
        </div>
        <div class="tima-map-keys" v-else>
          {{ frame.legend.labels[0] }}
          <b :style="{background: `linear-gradient(to right, ${frame.legend.colours})`}"></b>
          {{ frame.legend.labels[1] }}
        </div>
      </div>
      <div class="tima-map-scale" :style="{width: bar.px + 'px'}">{{ bar.km }} km</div>
    </div>
  </div>
</template>

<script>
const MIDDLE = 65535 / 2, HIDDEN = 255;
// A copy, because the buffers of one message need not be aligned.
const numbers = (Type, view) => new Type(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));

module.exports = {
  data: () => ({held: null, bar: {km: 1, px: 0}, drawn: ""}),
  mounted() {
    this.readOutlines();
    this.observer = new ResizeObserver(() => this.redraw(true));
    this.observer.observe(this.$refs.box);
  },
  destroyed() {
    this.observer.disconnect();
    cancelAnimationFrame(this.request);
  },
  watch: {
    outlines() { this.readOutlines(); },
    frame() { this.redraw(false); },
  },
  methods: {
    readOutlines() {
      const corners = numbers(Uint16Array, this.outlines.corners);
      let start = 0;
      this.rings = Array.from(numbers(Uint32Array, this.outlines.ends), (end, ring) => {
        const path = new Path2D();
        for (; start < end; start++) path.lineTo(corners[2 * start], corners[2 * start + 1]);
        return {path, isInhabited: this.outlines.inhabited.getUint8(ring)};
      });
      this.fit();
    },
    fit() {
      this.view = {x: MIDDLE, y: MIDDLE, zoom: 1};
      this.redraw(true);
    },
    // Frames that arrive faster than the screen can show them are skipped, not queued.
    redraw(viewChanged) {
      this.isLandStale = this.isLandStale || viewChanged;
      cancelAnimationFrame(this.request);
      this.request = requestAnimationFrame(this.draw);
    },
    draw() {
      const {box, land, people} = this.$refs, [cityWidth, cityHeight] = this.outlines.size;
      const width = box.clientWidth, height = box.clientHeight, ratio = window.devicePixelRatio;
      if (!width || !height) return;
      this.scale = 0.96 * this.view.zoom * Math.min(width / cityWidth, height / cityHeight);
      const k = this.scale * ratio;
      const toScreen = [k, ratio * width / 2 - k * this.view.x, ratio * height / 2 - k * this.view.y];
      if (this.isLandStale) {
        for (const canvas of [land, people]) [canvas.width, canvas.height] = [width * ratio, height * ratio];
        this.drawLand(land.getContext("2d"), toScreen);
        const pxPerKm = this.scale * this.outlines.pixels_per_km, km = Number((50 / pxPerKm).toPrecision(1));
        this.bar = {km, px: km * pxPerKm};
        this.isLandStale = false;
      }
      const pen = people.getContext("2d", {willReadFrequently: true});
      this.drawDots(pen, toScreen, ratio);
      this.drawTrail(pen, toScreen, ratio);
      this.drawn = `${this.frame.step}`;
    },
    drawLand(pen, [k, left, top]) {
      pen.setTransform(k, 0, 0, k, left, top);
      pen.lineWidth = 0.6 / k;
      pen.strokeStyle = "#354158";
      for (const {path, isInhabited} of this.rings) {
        pen.fillStyle = isInhabited ? "#222c3f" : "#141b29";
        pen.fill(path);
        if (isInhabited) pen.stroke(path);
      }
    },
    // Blending into a pixel array is many times faster than a canvas call for each dot.
    drawDots(pen, [k, left, top], ratio) {
      const points = numbers(Uint16Array, this.frame.points), codes = numbers(Uint8Array, this.frame.codes);
      const rgb = this.frame.legend.colours.map(colour => {
        pen.clearRect(0, 0, 1, 1);
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        return pen.getImageData(0, 0, 1, 1).data;
      });
      const {width, height} = pen.canvas, image = pen.createImageData(width, height), pixels = image.data;
      const spacing = k * Math.sqrt(this.outlines.size[0] * this.outlines.size[1] / codes.length);
      const radius = Math.min(Math.max(0.45 * Math.sqrt(spacing * ratio), 0.6), 3.5 * ratio) + 0.5;
      for (let i = 0; i < codes.length; i++) {
        if (codes[i] === HIDDEN) continue;
        const cx = left + k * points[2 * i] - 0.5, cy = top + k * points[2 * i + 1] - 0.5, colour = rgb[codes[i]];
        for (let y = Math.max(Math.ceil(cy - radius), 0); y < Math.min(cy + radius, height); y++) {
          for (let x = Math.max(Math.ceil(cx - radius), 0); x < Math.min(cx + radius, width); x++) {
            const cover = 0.9 * Math.min(radius - Math.sqrt((x - cx) * (x - cx) + (y - cy) * (y - cy)), 1);
            if (cover <= 0) continue;
            const at = 4 * (y * width + x), below = pixels[at + 3] / 255 * (1 - cover), alpha = cover + below;
            for (let c = 0; c < 3; c++) pixels[at + c] = (colour[c] * cover + pixels[at + c] * below) / alpha;
            pixels[at + 3] = 255 * alpha;
          }
        }
      }
      pen.putImageData(image, 0, 0);
    },
    drawTrail(pen, [k, left, top], ratio) {
      const trail = numbers(Uint16Array, this.frame.trail), line = new Path2D(), ends = new Path2D();
      if (!trail.length) return;
      const at = i => [left + k * trail[i], top + k * trail[i + 1]], [homeX, homeY] = at(0);
      for (let i = 0; i < trail.length; i += 2) line.lineTo(...at(i));
      ends.arc(...at(trail.length - 2), 7 * ratio, 0, 2 * Math.PI);
      ends.rect(homeX - 4 * ratio, homeY - 4 * ratio, 8 * ratio, 8 * ratio);
      pen.lineJoin = "round";
      for (const [path, colour, px] of [[line, "#000a", 3.5], [line, "#5ff5e0", 1.5], [ends, "#000", 5], [ends, "#fff", 2]]) {
        [pen.strokeStyle, pen.lineWidth] = [colour, px * ratio];
        pen.stroke(path);
      }
    },
    fromCentre(event) {
      const box = this.$refs.box.getBoundingClientRect();
      return [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2];
    },
    wheel(event) {
      this.zoomBy(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 300, 0.4)), ...this.fromCentre(event));
    },
    zoomBy(factor, x, y) {
      const {view, scale} = this, zoom = Math.min(Math.max(view.zoom * factor, 0.5), 200);
      this.scale *= zoom / view.zoom;
      this.view = {x: view.x + x / scale - x / this.scale, y: view.y + y / scale - y / this.scale, zoom};
      this.redraw(true);
    },
    grab(event) {
      this.$refs.box.setPointerCapture(event.pointerId);
      this.held = {at: this.fromCentre(event), view: {...this.view}, isDrag: false};
    },
    drag(event) {
      if (!this.held) return;
      const {at, view} = this.held, [x, y] = this.fromCentre(event);
      if (Math.hypot(x - at[0], y - at[1]) > 3) this.held.isDrag = true;
      if (!this.held.isDrag) return;
      this.view = {...this.view, x: view.x - (x - at[0]) / this.scale, y: view.y - (y - at[1]) / this.scale};
      this.redraw(true);
    },
    drop() {
      const held = this.held;
      this.held = null;
      if (!held || held.isDrag) return;
      const points = numbers(Uint16Array, this.frame.points), codes = numbers(Uint8Array, this.frame.codes);
      const x = this.view.x + held.at[0] / this.scale, y = this.view.y + held.at[1] / this.scale;
      let nearest = -1, reach = 20 / this.scale;
      codes.forEach((code, i) => {
        const distance = Math.hypot(points[2 * i] - x, points[2 * i + 1] - y);
        if (code !== HIDDEN && distance <= reach) [nearest, reach] = [i, distance];
      });
      if (nearest >= 0) this.pick(nearest);
    },
  },
};
</script>

<style id="tima-map">
.tima-map {
  display: flex; flex-direction: column; overflow: hidden; border-radius: 8px; background: #0d121c; color: #dbe2ee;
  font-size: 12px; user-select: none;
}
.tima-map-area { position: relative; flex: 1; overflow: hidden; cursor: crosshair; touch-action: none; }
.tima-map-area > * { position: absolute; }
.tima-map canvas { width: 100%; height: 100%; }
.tima-map-title { top: 8px; left: 12px; right: 40px; font-size: 15px; font-weight: 500; text-shadow: 0 0 4px #000; }
.tima-map-buttons { top: 8px; right: 8px; display: grid; gap: 2px; }
.tima-map-buttons button { width: 24px; height: 24px; border-radius: 4px; background: #2a3447cc; font-size: 15px; }
.tima-map-foot { padding: 2px 12px 6px; display: flex; align-items: end; justify-content: space-between; gap: 8px; }
.tima-map-keys { display: flex; flex-wrap: wrap; align-items: center; gap: 0 8px; white-space: nowrap; }
.tima-map-keys i { display: inline-block; width: 9px; height: 9px; margin-right: 4px; border-radius: 50%; }
.tima-map-keys b { width: 70px; height: 8px; border-radius: 4px; }
.tima-map-scale { flex: none; border-bottom: 2px solid; text-align: center; white-space: nowrap; }
</style>
