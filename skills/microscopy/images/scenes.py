"""Simulated micrographs of particles, on which the particle network is trained.

A scene is particles of one habit, laid out loosely, in clusters, packed or in a heap, on a support.
It is seen in transmission, in dark field or from above as in an SEM, and then lettered and printed.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import matplotlib as mpl
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

SIZE = 128
_Y, _X = np.mgrid[:SIZE, :SIZE].astype(np.float32)
_FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif-Bold", "STIXGeneral", "STIXGeneralBol")
Random = np.random.Generator


@dataclass(frozen=True)
class Scene:
    pixels: np.ndarray
    labels: np.ndarray  # what can be seen of each particle
    lettering: np.ndarray


@dataclass(frozen=True)
class _Habit:
    """What the particles of one specimen have in common."""

    radius: float  # half the width
    spread: float
    sides: int  # 0 is round, and -1 any polygon
    length: float  # in widths
    lumps: float
    dome: float  # 0.5 is a sphere, and 0 a plate
    hollow: float


@dataclass(frozen=True)
class _Body:
    window: tuple[slice, slice]
    inside: np.ndarray
    reach: np.ndarray  # 0 at the centre, and 1 at the outline
    radius: float


def scene(rng: Random) -> Scene:
    habit, from_above = _habit(rng), rng.random() < 0.45
    bodies = [body for at in _layout(rng, habit) if (body := _body(rng, habit, *at))]
    if rng.random() < 0.1:  # a second, finer population
        fine = _Habit(max(2.5, habit.radius / rng.uniform(2.5, 6)), 0.2, 0, 1, 0.02, 0.5, 0)
        bodies += [body for at in _loose(rng, fine, 0.1, 1.0) if (body := _body(rng, fine, *at))]
    image, labels = (_seen_from_above if from_above else _seen_through)(rng, habit, bodies)
    image, lettering = _lettered(rng, _recorded(rng, image, habit.radius))
    return Scene(_printed(rng, image), labels * ~lettering, lettering)


def _between(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _texture(rng: Random, sigma: float) -> np.ndarray:
    step = max(1, int(sigma / 1.5))
    field = ndimage.gaussian_filter(rng.normal(size=(SIZE // step + 2,) * 2), sigma / step)
    wide = (
        Image.fromarray(field).resize((SIZE, SIZE), Image.Resampling.BICUBIC) if step > 1 else field
    )
    field = np.asarray(wide, np.float32)[:SIZE, :SIZE]
    return (field - field.mean()) / field.std()


def _habit(rng: Random) -> _Habit:
    kind = rng.choice(["round", "lumpy", "faceted", "rod"], p=[0.42, 0.22, 0.24, 0.12])
    radius = _between(rng, 3.2, 24) if rng.random() < 0.87 else _between(rng, 24, 80)
    return _Habit(
        radius=radius * (0.7 if kind == "rod" else 1),
        spread=_between(rng, 0.03, 0.45),
        sides=int(rng.choice([3, 4, 4, 4, 6, 6, -1, -1])) if kind == "faceted" else 0,
        length=rng.uniform(2, 6) if kind == "rod" else 1 + rng.random() ** 3 * 0.8,
        lumps=rng.uniform(0.03, 0.1) if kind == "lumpy" else rng.uniform(0, 0.015),
        dome=rng.choice([0.05, 0.2, 0.5] if kind == "faceted" else [0.1, 0.3, 0.5, 0.5]),
        hollow=rng.choice([0, rng.uniform(0.3, 0.8), -rng.uniform(0.5, 1.5)], p=[0.86, 0.07, 0.07]),
    )


Place = tuple[complex, float, float]  # a centre, a radius and an angle


def _layout(rng: Random, habit: _Habit) -> list[Place]:
    kind = rng.choice(
        ["none", "loose", "clusters", "packed", "heap"], p=[0.08, 0.27, 0.3, 0.17, 0.18]
    )
    if kind == "loose":
        return _loose(rng, habit, _between(rng, 0.015, 0.6), rng.uniform(0.95, 1.3))
    if kind == "clusters":
        return _loose(rng, habit, rng.uniform(0.08, 0.75), rng.uniform(0.72, 1.08), clinging=0.92)
    if kind == "heap":
        layers = (_loose(rng, habit, cover, 0.85, 0.7) for cover in (0.8, rng.uniform(0.1, 0.6)))
        return [place for layer in layers for place in layer]
    return list(_packed(rng, habit)) if kind == "packed" else []


def _radius(rng: Random, habit: _Habit) -> float:
    return max(2.2, habit.radius * rng.lognormal(0, habit.spread))


def _loose(
    rng: Random, habit: _Habit, cover: float, apart: float, clinging: float = 0
) -> list[Place]:
    """Particles are kept `apart`, in sums of radii, along the whole of their axes."""
    edge, along = habit.radius, np.linspace(-1, 1, round(habit.length)) * (habit.length - 1)
    wanted = max(1, cover * (SIZE + 2 * edge) ** 2 / (np.pi * habit.radius**2 * habit.length))
    placed: list[Place] = []
    beads, radii = np.empty(0, complex), np.empty(0)
    for _ in range(round(5 * wanted) + 3):
        radius, angle = _radius(rng, habit), rng.uniform(0, 2 * np.pi)
        centre = complex(*rng.uniform(-edge, SIZE + edge, 2))
        if placed and rng.random() < clinging:
            n, towards = rng.integers(len(beads)), np.exp(1j * rng.uniform(0, 7))
            centre = beads[n] + 1.01 * apart * (radius + radii[n]) * towards
            angle = np.angle(towards) + np.pi / 2 if habit.length > 2 else angle
        own = centre + radius * along * np.exp(1j * angle) * (len(along) > 1)
        if (np.abs(own[:, None] - beads) >= apart * (radius + radii)).all():
            placed.append((centre, radius, angle))
            beads, radii = np.r_[beads, own], np.r_[radii, np.full(len(own), radius)]
        if len(placed) >= wanted:
            break
    return placed


def _packed(rng: Random, habit: _Habit) -> Iterator[Place]:
    angle, step = rng.uniform(0, 7), 2 * habit.radius * rng.uniform(0.92, 1.3)
    across = 1j if habit.sides == 4 or habit.length > 2 else 0.5 * habit.length + 0.866j
    count = int(SIZE / step) + 2
    sites = np.mgrid[-count : count + 1, -count : count + 1].reshape(2, -1).T @ [
        habit.length,
        across,
    ]
    sites = (sites + rng.random()) * step * np.exp(1j * angle)
    shaken, vacant, size = rng.uniform(0, 0.08) * step, rng.uniform(0, 0.12), min(habit.spread, 0.1)
    shore = np.exp(1j * rng.uniform(0, 7)), rng.choice([SIZE, rng.uniform(-20, 40)])
    for site in sites[np.abs(sites) < 0.72 * SIZE + step * habit.length]:
        if rng.random() > vacant and (site * shore[0]).real < shore[1]:
            centre = site + SIZE / 2 * (1 + 1j) + complex(*rng.normal(0, shaken, 2))
            yield centre, habit.radius * rng.lognormal(0, size), angle + rng.normal(0, 0.06)


def _body(rng: Random, habit: _Habit, centre: complex, radius: float, angle: float) -> _Body | None:
    length = 1 + (habit.length - 1) * rng.uniform(0.6, 1.15)
    far = 1.6 * radius * length + 2
    rows, columns = (
        slice(max(0, int(at - far)), max(0, int(at + far))) for at in (centre.imag, centre.real)
    )
    z = (_X[rows, columns] + 1j * _Y[rows, columns] - centre) * np.exp(-1j * angle) / radius
    if length > 2:
        z = np.sign(z.real) * np.maximum(np.abs(z.real) - length + 1, 0) + 1j * z.imag
    else:
        z = z.real / length + 1j * z.imag
    if habit.sides:
        sides = habit.sides if habit.sides > 0 else rng.integers(4, 8)
        turns = (np.arange(sides) + rng.normal(0, 0.03 if habit.sides > 0 else 0.17, sides)) / sides
        faces = (z[..., None] * np.exp(2j * np.pi * turns)).real.clip(0) / (
            0.92 - 0.15 * (sides == 3)
        )
        reach = (faces**10).sum(axis=-1) ** 0.1
    else:
        bearing = np.angle(z)
        waves = (
            rng.normal(0, 2 * habit.lumps / n) * np.cos(n * bearing + rng.uniform(0, 7))
            for n in (2, 3, 4, 6)
        )
        reach = np.abs(z) / (1 + sum(waves))
    return _Body((rows, columns), reach < 1, reach, radius) if (reach < 1).any() else None


def _thickness(habit: _Habit, body: _Body) -> np.ndarray:
    """1 at the centre. The outline is drawn to a fraction of a pixel."""
    rim = np.clip((1 - body.reach) * body.radius + 0.5, 0, 1)
    return rim * np.clip(1 - body.reach**2, 0.5 / body.radius, 1) ** habit.dome


def _support(rng: Random) -> np.ndarray:
    """Granular film, folds, the edge of a hole, scratches. Its scale is a particle's contrast."""
    film = _between(rng, 0.003, 0.13) * _texture(rng, _between(rng, 0.6, 2.2))
    film += _between(rng, 0.003, 0.2) * _texture(rng, _between(rng, 8, 40))
    if rng.random() < 0.25:
        ridges = np.abs(_texture(rng, rng.uniform(18, 45)) + rng.normal())
        film += rng.uniform(-0.2, 0.6) / (
            1 + np.exp((ridges - _between(rng, 0.1, 1.2)).clip(-1, 1) * 25)
        )
    if rng.random() < 0.12:
        film += rng.uniform(0.02, 0.1) * np.abs(_texture(rng, rng.uniform(2, 8)))
    return film


def _seen_through(rng: Random, habit: _Habit, bodies: list[_Body]) -> tuple[np.ndarray, np.ndarray]:
    mass, labels = np.zeros((SIZE, SIZE)), np.zeros((SIZE, SIZE), int)
    nearest = np.full((SIZE, SIZE), np.inf)
    diffracting, fringed = rng.uniform(0, 0.45), rng.random() < 0.15
    grain = 1 + _between(rng, 0.01, 0.25) * _texture(
        rng, _between(rng, 0.7, max(1, habit.radius / 4))
    )
    for number, body in enumerate(bodies, 1):
        own = _thickness(habit, body) * rng.lognormal(0, diffracting) * grain[body.window]
        own *= (body.radius / habit.radius) ** habit.dome
        if habit.hollow:
            own *= 1 - habit.hollow * np.clip((0.62 - body.reach) * body.radius / 1.5, 0, 1)
        if rng.random() < diffracting:  # twins and bend contours, or the lattice
            along = ((_X + 1j * _Y)[body.window] * np.exp(1j * rng.uniform(0, 7))).real
            period = rng.uniform(2.5, 5) if fringed else body.radius * rng.uniform(0.7, 3)
            own *= 1 + rng.uniform(0, 0.35) * np.sin(2 * np.pi * along / period)
        mass[body.window] += own
        mine = body.inside & (body.reach < nearest[body.window])
        labels[body.window][mine], nearest[body.window][mine] = number, body.reach[mine]
    dense = _between(rng, 0.15, 2.5)
    if rng.random() < 0.3:
        return np.tanh(0.4 * dense * mass) / np.tanh(0.4 * dense) + _support(rng), labels
    image = np.exp(-dense * mass) / (1 - np.exp(-dense))
    if rng.random() < 0.5:  # out of focus, edges have Fresnel's fringes
        image += rng.uniform(0, 1.2) * (image - ndimage.gaussian_filter(image, rng.uniform(1, 2.5)))
    return image - _support(rng) * np.exp(-0.5 * dense * mass), labels


def _seen_from_above(
    rng: Random, habit: _Habit, bodies: list[_Body]
) -> tuple[np.ndarray, np.ndarray]:
    height, labels = np.zeros((SIZE, SIZE)), np.zeros((SIZE, SIZE), int)
    image = rng.uniform(0, 0.75) ** 1.5 + 0.5 * _support(rng)
    rims, lit, uneven = rng.uniform(-0.35, 0.7), rng.uniform(0, 0.4), rng.uniform(0.02, 0.2)
    light, stacked = np.exp(1j * rng.uniform(0, 7)), rng.uniform(0, 2) * habit.radius
    rough = _between(rng, 0.005, 0.16) * _texture(rng, _between(rng, 0.7, max(1, habit.radius / 5)))
    for number, body in enumerate(bodies, 1):
        thick = _thickness(habit, body)
        top = body.radius * thick + stacked * (number / len(bodies) + 0.2 * rng.random())
        down, across = np.gradient(np.pad(body.reach, 1, "edge") * body.radius)
        facing = ((across + 1j * down)[1:-1, 1:-1] * light).real.clip(-1, 1)
        slope = body.reach.clip(0, 1) ** (1 / max(habit.dome, 0.12))
        tone = rng.lognormal(0, uneven) * (0.8 + rims * slope**1.5 + lit * facing * slope**0.5)
        if habit.sides and habit.dome > 0.1:  # a tilted crystal shows faces of different tones
            tone += lit * 0.5 * np.sign(facing) * (body.reach > 0.6)
        mine = body.inside & (top > height[body.window])
        height[body.window][mine], labels[body.window][mine] = top[mine], number
        image[body.window][mine] = (tone + rough[body.window])[mine]
    sunk = ndimage.gaussian_filter(height, min(10, habit.radius * rng.uniform(0.15, 0.6))) - height
    image *= np.exp(-rng.uniform(0.4, 2.5) * sunk.clip(0) / habit.radius)
    image *= 1 + rng.uniform(0, 0.5) * height / max(height.max(), 1)
    return image + rng.uniform(0, 0.25) * ndimage.gaussian_filter(image, 4), labels


def _recorded(rng: Random, image: np.ndarray, radius: float) -> np.ndarray:
    """Blur, uneven light and noise. The result lies roughly between 0 and 1."""
    image = ndimage.gaussian_filter(image, _between(rng, 0.4, min(2.2, 0.3 * radius + 0.2)))
    centre, fall = complex(*rng.uniform(0, SIZE, 2)), _between(rng, 25, 200)
    vignette = np.exp(-(np.abs(_X + 1j * _Y - centre) ** 2) / (2 * max(fall, 4 * radius) ** 2))
    image = image + rng.choice([0, 1, 1]) * rng.uniform(0, 1.3) ** 2 * vignette
    grain = rng.choice([0, rng.uniform(0.4, 1)])
    noise = _between(rng, 0.008, min(0.7, 0.075 * radius)) / (1 + 2 * grain)
    image = image + noise * (_texture(rng, grain) + 0.2 * rng.random() * rng.normal(size=(SIZE, 1)))
    low, high = np.quantile(image, [0.003, 0.997])
    span = _between(rng, 0.3, 1.15)
    return (image - low) / (high - low) * span + rng.random() * (1 - span)


@cache
def _font(name: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(mpl.get_data_path()) / "fonts" / "ttf" / f"{name}.ttf", size)


def _words(rng: Random) -> str:
    letter, number = (
        rng.choice(list("abcdefghABCDEFGH")),
        rng.choice([1, 2, 5, 10, 20, 50, 100, 200, 500]),
    )
    anything = "".join(
        rng.choice(list("ACDEHMNOPSTVWXaegiklmnorstu0123456789.=-  "), rng.integers(3, 16))
    )
    length = f"{number}{rng.choice(['', ' '])}{rng.choice(['nm', 'µm'])}"
    return str(rng.choice([letter, f"({letter})", f"{letter})", length, length, length, anything]))


def _lettered(rng: Random, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Panel letters, scale bars, arrows, boxes and data bars; and where they are."""
    page, covered = (
        Image.fromarray((255 * image.clip(0, 1)).astype(np.uint8)),
        Image.new("1", (SIZE, SIZE)),
    )
    pen, cover = ImageDraw.Draw(page), ImageDraw.Draw(covered)
    for _ in range(rng.choice([0, 1, 2, 3], p=[0.5, 0.25, 0.15, 0.1])):
        ink, size = (
            int(rng.choice([255, 255, 0, 0, int(rng.integers(256))])),
            round(_between(rng, 6, 56)),
        )
        x, y = rng.uniform(-20, SIZE - 10, 2)
        font, words = _font(str(rng.choice(_FONTS)), size), _words(rng)
        box, kind = np.array(pen.textbbox((x, y), words, font)), rng.random()
        paper = 255 * (ink < 128)
        if kind < 0.12:  # a data bar, or the margin of a figure
            box = np.array([0, y, SIZE, SIZE] if rng.random() < 0.7 else [0, 0, SIZE, size / 4])
            box[3] = max(box[1], box[3])
            pen.rectangle(list(box), paper)
            for row in np.arange(box[1] + 2, box[3] - size / 2, 1.3 * size):
                pen.text((x - 20, row), f"{_words(rng)}  {_words(rng)}  {_words(rng)}", ink, font)
        elif kind < 0.2:
            end, width = (x + rng.normal(0, 30), y + rng.normal(0, 30)), int(rng.integers(1, 4))
            for draw, fill in ((pen, ink), (cover, 1)):
                draw.line([(x, y), end], fill, width)
                draw.regular_polygon((x, y, 2 * width + 1), 3, rng.uniform(0, 120), fill)
            continue
        else:
            bar = [
                x,
                box[3] + 0.2 * size,
                x + size * rng.uniform(2, 7),
                box[3] + 1 + size * rng.uniform(0.25, 0.6),
            ]
            barred = kind > 0.6
            box[2:] = np.maximum(box[2:], bar[2:]) if barred else box[2:]
            if rng.random() < 0.3:
                box += np.array([-1, -1, 1, 1]) * size * rng.uniform(0.1, 0.5)
                pen.rectangle(list(box), paper)
            pen.text(
                (x, y), words, ink, font, stroke_width=int(rng.random() < 0.15), stroke_fill=paper
            )
            if barred:
                pen.rectangle(bar, ink)
        cover.rectangle(list(box), 1)
    return np.asarray(page), np.asarray(covered)


def _printed(rng: Random, image: np.ndarray) -> np.ndarray:
    if rng.random() < 0.4:
        file = io.BytesIO()
        Image.fromarray(image).save(file, "JPEG", quality=int(rng.integers(35, 95)))
        image = np.asarray(Image.open(file))
    return ndimage.gaussian_filter(image / np.float32(255), rng.uniform(0, 0.6)) ** _between(
        rng, 0.7, 1.4
    )
