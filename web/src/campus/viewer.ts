// The 3D picture. It is drawn only when the camera moves, so an open page costs the lab nothing.
import { DirectionalLight, HemisphereLight, PerspectiveCamera, Scene, Vector3, WebGLRenderer } from "three";
import { MapControls } from "three/addons/controls/MapControls.js";
import { campusMeshes } from "./meshes";
import type { Campus, Ground, Triple } from "./scene";

// From the south-south-west and above.
const OUTLOOK = new Vector3(-0.2, -0.72, 0.66).normalize();

function sunOver([, , width, depth]: Ground): DirectionalLight {
  const radius = Math.hypot(width, depth) / 2;
  const sun = new DirectionalLight(0xfff6e8, 2.1);
  sun.target.position.set(width / 2, depth / 2, 0);
  sun.position
    .set(0.55, -0.5, 0.9)
    .multiplyScalar(2 * radius)
    .add(sun.target.position);
  sun.castShadow = true;
  sun.shadow.mapSize.set(4096, 4096);
  sun.shadow.normalBias = radius / 1500;
  Object.assign(sun.shadow.camera, { left: -radius, right: radius, top: radius, bottom: -radius });
  sun.shadow.camera.far = 4 * radius;
  // Nothing moves, so the shadows are worked out once.
  sun.shadow.autoUpdate = false;
  sun.shadow.needsUpdate = true;
  return sun;
}

export class Viewer {
  private readonly renderer: WebGLRenderer;
  private readonly scene = new Scene();
  private readonly camera = new PerspectiveCamera(32);
  private readonly controls: MapControls;
  private readonly resizing: ResizeObserver;
  private readonly reach: number;
  private frame = 0;

  /** Throws if the browser has no WebGL. `onDrawn` is the time to move whatever follows the picture. */
  constructor(
    private readonly canvas: HTMLCanvasElement,
    campus: Campus,
    private readonly onDrawn: () => void,
  ) {
    this.renderer = new WebGLRenderer({ canvas, antialias: true, alpha: true });
    this.renderer.setPixelRatio(window.devicePixelRatio);
    this.renderer.shadowMap.enabled = true;
    const sky = new HemisphereLight(0xe8f0ff, 0x8c9480, 1.5);
    sky.position.set(0, 0, 1);
    const sun = sunOver(campus.ground);
    this.scene.add(sky, sun, sun.target, ...campusMeshes(campus));
    this.reach = Math.hypot(campus.ground[2], campus.ground[3]);

    this.camera.up.set(0, 0, 1);
    this.controls = new MapControls(this.camera, canvas);
    this.controls.maxPolarAngle = 0.46 * Math.PI;
    this.controls.minDistance = 8;
    this.controls.maxDistance = 8 * this.reach;
    this.controls.zoomToCursor = true;
    this.controls.listenToKeyEvents(canvas);
    this.controls.addEventListener("change", () => this.drawSoon());
    this.resizing = new ResizeObserver(() => this.drawSoon());
    this.resizing.observe(canvas);
  }

  show([x, y, width, depth]: Ground): void {
    const aspect = this.canvas.clientWidth / Math.max(1, this.canvas.clientHeight);
    const distance = Math.max(1.75 * depth + 0.2 * width, (2.3 * width + 0.5 * depth) / aspect);
    this.controls.target.set(x + width / 2, y + 0.43 * depth, 0);
    this.camera.position.copy(this.controls.target).addScaledVector(OUTLOOK, distance);
    this.controls.update();
  }

  /** Where a point is on the canvas, in CSS pixels; nowhere if it is out of sight. */
  project(point: Triple): [number, number] | undefined {
    const { x, y, z } = new Vector3(...point).project(this.camera);
    if (Math.max(Math.abs(x), Math.abs(y), Math.abs(z)) > 1) return undefined;
    return [((1 + x) * this.canvas.clientWidth) / 2, ((1 - y) * this.canvas.clientHeight) / 2];
  }

  dispose(): void {
    cancelAnimationFrame(this.frame);
    this.resizing.disconnect();
    this.controls.dispose();
    this.renderer.dispose();
    this.renderer.forceContextLoss();
  }

  private drawSoon(): void {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => {
      const { clientWidth: width, clientHeight: height } = this.canvas;
      // The near plane follows the distance, so that layers of ground 20 cm apart stay apart.
      const distance = this.controls.getDistance();
      Object.assign(this.camera, {
        aspect: width / height,
        near: distance / 10,
        far: distance + 2 * this.reach,
      });
      this.camera.updateProjectionMatrix();
      this.renderer.setSize(width, height, false);
      this.renderer.render(this.scene, this.camera);
      this.onDrawn();
    });
  }
}
