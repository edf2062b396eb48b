"""A simulated patterned dome: a known load goes in, a camera frame comes out.

The gel is an incompressible elastic solid under a Hertzian contact patch. Nothing here is shared
with the code that reads the frames: there are no potentials, and the lens follows another law.
"""

from dataclasses import dataclass

import cv2
import numpy as np

SHEAR_MODULUS = 1e5  # Pa: a soft silicone
_PATTERN_DEPTH = 1.5e-3  # under the skin
_RIM = np.radians(88)  # the gel is clamped here
_MESH = 72  # the deformation is computed on this many points a side
_PATCH_LOADS = 48


@dataclass(frozen=True, eq=False)
class Load:
    """What an object does to the dome, in the sensor's frame, where +z is the tip."""

    normal: np.ndarray  # unit, out of the object into the dome
    force: np.ndarray  # newtons, on the dome
    torque: float = 0.0  # newton metres, about the dome's outward normal

    @classmethod
    def at(
        cls, tilt: float, bearing: float, press: float, shear: complex = 0, torque: float = 0
    ) -> Load:
        """A press `tilt` off the tip. `shear` is x + iy in newtons, carried round from the tip."""
        outward = _direction(np.array(tilt), np.array(bearing))
        return cls(-outward, _axes(outward) @ [shear.real, shear.imag, -press], torque)


class SyntheticDome:
    """One sensor. The seed draws its pattern, its lens and how its camera is mounted."""

    def __init__(
        self,
        seed: int = 0,
        size: tuple[int, int] = (1024, 768),
        radius: float = 0.01575,
        noise: float = 3.0,  # grey levels
        flicker: float = 0.15,  # of exposure, and of the lighting's tilt, from frame to frame
        contrast: float = 0.7,
    ) -> None:
        rng = self._rng = np.random.default_rng([seed, 2])
        self._size, self._radius, self._noise, self._flicker = size, radius, noise, flicker
        self._camera = radius * np.array([*rng.normal(0, 0.01, 2), rng.uniform(-0.2, 0.0)])
        self._roll = np.exp(1j * rng.uniform(-0.1, 0.1))
        self._side = side = round(size[1] * rng.uniform(0.72, 0.8))  # the disc's diameter
        left, top = ((np.array(size) - side) * rng.uniform(0.4, 0.6, 2)).astype(int)
        self._window = np.s_[top : top + side, left : left + side]
        self._rim_ray = np.arctan2(np.sin(_RIM), np.cos(_RIM) - self._camera[2] / radius)
        self._points = self._unproject(_square(_MESH))

        pixels = _square(side)
        speckle = cv2.GaussianBlur(rng.normal(size=pixels.shape), (0, 0), side / 250)
        self._pattern = np.asarray(
            1 - contrast / (1 + np.exp(4 * speckle / speckle.std())), np.float32
        )
        lamps = 0.9 * np.exp(2j * np.pi * np.arange(3) / 3)  # blue, green and red
        light = 110 + 110 * np.exp(-(np.abs(pixels[..., None] - lamps) ** 2))
        self._light = np.asarray(light * (np.abs(pixels) < 1)[..., None], np.float32)
        self._pixels = np.asarray(
            np.dstack(np.meshgrid(np.arange(side), np.arange(side))), np.float32
        )

    def render(self, load: Load | None = None, exposure: float = 1.0) -> np.ndarray:
        """A BGR frame, with fresh noise and lighting."""
        pattern: np.ndarray = self._pattern
        shape = pattern.shape
        gain = np.exp(self._flicker * self._rng.uniform(-1, 1, 3))
        shade = exposure * gain[0] * (1 + (_square(_MESH) * complex(*np.log(gain[1:]))).real)
        if load is not None and load.force @ load.normal > 0:
            flow, dent = self._deform(load)
            back: np.ndarray = -flow  # to where each pixel's pattern came from, by iteration
            mesh = self._pixels[:_MESH, :_MESH]
            for _ in range(6):
                source = mesh + back * (_MESH / self._side)
                back = -cv2.remap(flow, source, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            source = self._pixels + cv2.resize(back, shape, interpolation=cv2.INTER_CUBIC)
            pattern = cv2.remap(pattern, source, None, cv2.INTER_LINEAR)
            shade = shade * np.exp(np.gradient(dent, np.pi * self._radius / _MESH, axis=1))
        lit = pattern * cv2.resize(shade.astype(np.float32), shape)
        grain = self._noise * self._rng.standard_normal(shape, np.float32)
        disc = cv2.add(self._light * cv2.merge([lit] * 3), cv2.merge([grain] * 3), dtype=cv2.CV_8U)
        frame = np.zeros((self._size[1], self._size[0], 3), np.uint8)
        frame[self._window] = disc
        return frame

    def calibration_frames(self) -> tuple[list[np.ndarray], list[tuple[np.ndarray, np.ndarray]]]:
        """Ten unloaded frames and nine presses of 1.5 N, as `calibrate` takes them."""
        tilts = np.radians([0, *[28, 55] * 4])
        loads = [Load.at(tilt, turn * np.pi / 4, 1.5) for turn, tilt in enumerate(tilts)]
        unloaded = [self.render() for _ in range(10)]
        return unloaded, [(self.render(load), load.normal) for load in loads]

    def draw_load(self) -> Load:
        """0.3 to 5 N within 45 degrees of the tip, with shear and twist up to a grippy slip."""
        rng = self._rng
        press = np.exp(rng.uniform(np.log(0.3), np.log(5.0)))
        tilt = np.arccos(rng.uniform(np.cos(np.pi / 4), 1))
        bearing, heading = rng.uniform(-np.pi, np.pi, 2)
        shear = rng.uniform(0, 0.5) * press * np.exp(1j * heading)
        torque = rng.uniform(-0.3, 0.3) * press * self.patch_radius(press)
        return Load.at(tilt, bearing, press, shear, torque)

    def patch_radius(self, press: float) -> float:
        """Hertz's radius of contact between the dome and a flat, rigid face."""
        return (3 * press * self._radius / (16 * SHEAR_MODULUS)) ** (1 / 3)

    def _deform(self, load: Load) -> tuple[np.ndarray, np.ndarray]:
        """How far the pattern moves in the image (pixels), and into the gel (metres)."""
        axes = _axes(-load.normal)
        local, force = self._points @ axes / self._radius, load.force @ axes
        arc = np.arccos(local[..., 2].clip(-1, 1))
        bearing = np.arctan2(local[..., 1], local[..., 0])

        # Point loads on a sunflower spiral fill the patch evenly.
        order = np.arange(_PATCH_LOADS) + 0.5
        spots = np.sqrt(order / _PATCH_LOADS) * np.exp(1j * np.pi * (3 - 5**0.5) * order)
        share = np.sqrt(1 - np.abs(spots) ** 2)
        share /= share.sum()
        spots = (spots - share @ spots) * self.patch_radius(-force[2])
        drag = complex(*force[:2]) + 1j * load.torque * spots / (share @ np.abs(spots) ** 2)

        # Boussinesq's and Cerruti's solutions at Poisson's ratio 1/2: (f + (f.e)e) / (4 pi G r).
        offset = (self._radius * arc * np.exp(1j * bearing))[..., None] - spots
        inverse = (offset.real**2 + offset.imag**2 + _PATTERN_DEPTH**2) ** -0.5
        along = ((offset * drag.conj()).real - force[2] * _PATTERN_DEPTH) * inverse * inverse**2
        slide = (drag * inverse + along * offset) @ share * np.exp(-1j * bearing)
        dent = (along * _PATTERN_DEPTH - force[2] * inverse) @ share

        # Wrap the half-space round the dome, and hold it still at the rim.
        free = np.tanh(3 * (self._points[..., 2] / self._radius - np.cos(_RIM)).clip(0))
        compliance = free / (4 * np.pi * SHEAR_MODULUS)
        away = _direction(arc + np.pi / 2, bearing)
        move = slide.real[..., None] * away + slide.imag[..., None] * np.cross(local, away)
        move = compliance[..., None] * (move - dent[..., None] * local) @ axes.T
        flow = (self._project(self._points + move) - self._project(self._points)) * self._side / 2
        return np.dstack([flow.real, flow.imag]).astype(np.float32), compliance * dent

    def _project(self, points: np.ndarray) -> np.ndarray:
        """An equisolid fisheye. Image points are x + iy, with the rim at 1."""
        x, y, z = np.moveaxis(points - self._camera, -1, 0)
        reach = np.sin(np.arctan2(np.hypot(x, y), z) / 2) / np.sin(self._rim_ray / 2)
        return reach * np.exp(1j * np.arctan2(y, x)) * self._roll

    def _unproject(self, image: np.ndarray) -> np.ndarray:
        angle = 2 * np.arcsin(np.abs(image).clip(0, 1.1) * np.sin(self._rim_ray / 2))
        ray = _direction(angle, np.angle(image / self._roll))
        ahead = ray @ self._camera
        length = np.sqrt(ahead**2 + self._radius**2 - self._camera @ self._camera) - ahead
        return self._camera + length[..., None] * ray


def _square(count: int) -> np.ndarray:
    line = (2 * np.arange(count) + 1) / count - 1
    return line + 1j * line[:, None]


def _direction(tilt: np.ndarray, bearing: np.ndarray) -> np.ndarray:
    lean = np.sin(tilt)
    return np.stack([lean * np.cos(bearing), lean * np.sin(bearing), np.cos(tilt)], axis=-1)


def _axes(outward: np.ndarray) -> np.ndarray:
    """The shortest rotation from the tip to `outward`."""
    tilt, bearing = np.arccos(outward[2].clip(-1, 1)), np.arctan2(outward[1], outward[0])
    return cv2.Rodrigues(tilt * np.array([-np.sin(bearing), np.cos(bearing), 0.0]))[0]
