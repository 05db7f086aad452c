// The reference and the model in one place, to turn and to cut open. It needs no graphics card.

const SOLID_COLOURS = { reference: [58, 140, 250], model: [255, 146, 43], both: [214, 218, 223] };
const [SOLID_WIDTH, SOLID_HEIGHT] = [720, 480];

function unpack({ vertices, triangles }) {
  const buffer = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)).buffer;
  return { vertices: new Float32Array(buffer(vertices)), triangles: new Uint32Array(buffer(triangles)) };
}

/** For each pixel: the depth at which the solid begins behind the cut, and how brightly it is lit there. */
function surfaceOf({ vertices, triangles }, { turn, tilt, zoom, cut }) {
  const scale = (zoom * SOLID_HEIGHT) / 2;
  const points = new Float64Array(vertices.length);
  const [sin, cos, rise, level] = [Math.sin(turn), Math.cos(turn), Math.sin(tilt), Math.cos(tilt)];
  for (let at = 0; at < points.length; at += 3) {
    const away = vertices[at + 1] * cos - vertices[at] * sin;
    points[at] = SOLID_WIDTH / 2 + scale * (vertices[at] * cos + vertices[at + 1] * sin);
    points[at + 1] = SOLID_HEIGHT / 2 - scale * (away * rise + vertices[at + 2] * level);
    points[at + 2] = scale * (away * level - vertices[at + 2] * rise);
  }
  const size = SOLID_WIDTH * SOLID_HEIGHT;
  const [depth, light, facing] = [new Float32Array(size).fill(Infinity), new Float32Array(size), new Float32Array(size)];
  const winding = new Int32Array(size);
  const plane = cut > 0 ? scale * (2 * cut - 1) : -Infinity;
  // A mesh may have been built to be slow to draw.
  for (let at = 0, room = 40 * size; at < triangles.length && room > 0; at += 3) {
    const corners = [0, 1, 2].map((corner) => points.subarray(3 * triangles[at + corner], 3 * triangles[at + corner] + 3));
    const [u, v] = [1, 2].map((corner) => [0, 1, 2].map((axis) => corners[corner][axis] - corners[0][axis]));
    const [nx, ny, nz] = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
    const length = Math.hypot(nx, ny, nz) * Math.sign(nz);
    if (!length) continue;
    const brightness = 0.7 + (0.3 * (0.35 * nx + 0.65 * ny + 0.67 * nz)) / length;
    const [top, middle, bottom] = corners.sort((a, b) => a[1] - b[1]);
    const xOn = (from, to, y) => from[0] + ((to[0] - from[0]) * (y - from[1])) / (to[1] - from[1]);
    for (let y = Math.max(0, Math.ceil(top[1])); y < Math.min(bottom[1], SOLID_HEIGHT); y++) {
      const [long, short] = [xOn(top, bottom, y), y < middle[1] ? xOn(top, middle, y) : xOn(middle, bottom, y)];
      const end = Math.min(Math.max(long, short), SOLID_WIDTH);
      for (let x = Math.max(0, Math.ceil(Math.min(long, short))); x < end; x++, room--) {
        const pixel = y * SOLID_WIDTH + x;
        const z = top[2] - (nx * (x - top[0]) + ny * (y - top[1])) / nz;
        if (z < plane) {
          winding[pixel] += Math.sign(nz);
        } else if (z < depth[pixel]) {
          depth[pixel] = z;
          light[pixel] = brightness;
          facing[pixel] = nz / length;
        }
      }
    }
  }
  for (let pixel = 0; pixel < size; pixel++) {
    if (winding[pixel] === 0 || depth[pixel] === Infinity) continue;
    depth[pixel] = plane;
    light[pixel] = facing[pixel] = 1;
  }
  return { depth, light, facing };
}

function paintSolids(canvas, meshes, camera) {
  const [reference, model] = ["reference", "model"].map(
    (side, index) => [side, "both"].includes(camera.show) && surfaceOf(meshes[index], camera),
  );
  const image = new ImageData(SOLID_WIDTH, SOLID_HEIGHT);
  const depthAt = (pixel) => Math.min(reference ? reference.depth[pixel] : Infinity, model ? model.depth[pixel] : Infinity);
  // Two meshes of one curved face differ by about this much.
  const thinnest = 2 * camera.zoom;
  for (let pixel = 0; pixel < SOLID_WIDTH * SOLID_HEIGHT; pixel++) {
    const depth = depthAt(pixel);
    if (depth === Infinity) continue;
    const front = reference && reference.depth[pixel] === depth ? reference : model;
    const agrees = reference && model && Math.abs(reference.depth[pixel] - model.depth[pixel]) * front.facing[pixel] < thinnest;
    const colour = SOLID_COLOURS[agrees ? "both" : front === reference ? "reference" : "model"];
    const step = Math.max(Math.abs(depthAt(pixel + 1) - depth), Math.abs(depthAt(pixel + SOLID_WIDTH) - depth));
    const light = front.light[pixel] * (step * front.facing[pixel] > 4 ? 0.62 : 1);
    for (let part = 0; part < 3; part++) image.data[4 * pixel + part] = colour[part] * light;
    image.data[4 * pixel + 3] = 255;
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

/** Overlays that share a camera turn together. */
function newCamera() {
  const camera = { turn: 0, tilt: 0, zoom: 1, cut: 0, show: "both", watchers: [] };
  let isDue = false;
  camera.set = (changes) => {
    Object.assign(camera, changes);
    if (!isDue) requestAnimationFrame(() => ((isDue = false), camera.watchers.forEach((redraw) => redraw())));
    isDue = true;
  };
  return camera;
}

function overlay({ meshes: packed, view: [turn, tilt] }, camera) {
  const meshes = packed.map(unpack);
  const rotate = (across, down) => camera.set({ turn: camera.turn - across / 120, tilt: camera.tilt + down / 120 });
  const canvas = el("canvas", {
    width: SOLID_WIDTH,
    height: SOLID_HEIGHT,
    tabIndex: 0,
    ariaLabel: "The model and its reference. The arrow keys turn them.",
    onpointerdown: (event) => canvas.setPointerCapture(event.pointerId),
    onpointermove: (event) => event.buttons && rotate(event.movementX, event.movementY),
    onkeydown: (event) => {
      const move = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] }[event.key];
      if (move) event.preventDefault(), rotate(...move);
    },
  });
  const sides = [["both", "the difference"], ["reference", "the reference"], ["model", "the model"]];
  const slider = (key, min, max) =>
    el("label", key, el("input", { type: "range", name: key, min, max, step: 0.01, oninput: (event) => camera.set({ [key]: Number(event.target.value) }) }));
  const controls = [choice("show", sides, "both", (show) => camera.set({ show })), slider("cut", 0, 1), slider("zoom", 0.3, 5)];
  camera.watchers.push(() => {
    ["show", "cut", "zoom"].forEach((key, index) => (controls[index].lastChild.value = camera[key]));
    paintSolids(canvas, meshes, camera);
  });
  camera.set({ turn, tilt });
  const key = [el("span.swatch.reference"), "missing ", el("span.swatch.model"), "surplus ", el("span.swatch.both"), "agrees. Drag to turn."];
  return el("div.overlay", el("div.controls", controls), canvas, note(key));
}
