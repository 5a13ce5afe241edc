"""The series solution, fitted to the whole of a hyperbola and to its amplitude against the direct wave."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
from pydantic import BaseModel, Field

from soil_robot.gpr import forward
from soil_robot.gpr.detect import Hyperbola
from soil_robot.gpr.forward import LIGHT_M_NS, Array, Band, HalfSpace, Medium, point_echo
from soil_robot.gpr.geometry import INDEX_RANGE, band_for, typical_ground, typical_soil
from soil_robot.gpr.patch import Patch
from soil_robot.gpr.solver import LOG_INDEX, LOG_PATH, Fit, Prior, X, solve

LOG_RADIUS, ROOT_PERMITTIVITY, LOG_SOIL_LOSS, LOG_ROOT_LOSS, LOG_OFFSET = range(3, 8)
PULSE_TERMS = 6
"""The last parameters are errors of the measured pulse: gain and phase, and their slopes and curves."""
MODEL_ERROR = 0.012
"""As a share of the echo. Errors that are smooth in frequency are the pulse terms'; the rest are noise."""
NUDGE = 1e-3

RADII_M = np.geomspace(0.003, 0.07, 40)
DELAYS = np.arange(-18, 13) / 14
"""Periods. With `RADII_M` and `WETNESS_SDS`, the grid that first guesses come from."""
WETNESS_SDS = np.array([-1.7, -0.6, 0.6, 1.7])
CONVINCING = 0.15
"""A root that explains this share more of the echo than a point did needs no second guess."""


class RootBelief(BaseModel, frozen=True, allow_inf_nan=False):
    """What a live root is like. A thin root's echo cannot tell a wetter root from a thicker one."""

    permittivity: float = Field(default=18.0, ge=2, le=80)
    permittivity_sd: float = Field(default=1.8, gt=0, le=10)
    conductivity_s_m: float = Field(default=0.013, gt=0, le=1)


def fit_root(patch: Patch, hyperbola: Hyperbola, belief: RootBelief) -> list[tuple[float, Fit]]:
    """Each solution that was tried, with twice its negative log posterior; the best first."""
    antenna, echo = patch.antenna, hyperbola.fit.echo
    wavelength, pulse_error = antenna.wavelength_m, patch.pulse_error(echo)
    patch.floor += (MODEL_ERROR + pulse_error) * abs(echo).max()
    patch.refresh(echo, realign=True)
    beliefs = [  # Mean, standard deviation, largest step.
        (hyperbola.x_m, wavelength, 0.04 * wavelength),
        (math.log(hyperbola.path_m), 1.0, min(0.06 * wavelength / hyperbola.path_m, 0.3)),
        (math.log(2.6), 0.5, 0.08),
        (math.log(0.018), 0.9, 0.25),
        (belief.permittivity, belief.permittivity_sd, 2.5),
        (math.log(typical_soil(hyperbola.index).conductivity_s_m), 0.42 * min(hyperbola.index, 3), 1.0),
        (math.log(belief.conductivity_s_m), 0.6, 1.0),
        (math.log(antenna.offset_m), 1e-3 if antenna.offset_known else 0.2, 0.15),
        *[(0.0, math.hypot(MODEL_ERROR, 1.2 * pulse_error), 1.0)] * PULSE_TERMS,
    ]
    prior = Prior(*np.array(beliefs).T)

    def cost(fit: Fit) -> float:
        return patch.misfit(fit.echo) + float(np.sum(((fit.values - prior.mean) / prior.sd) ** 2))

    fits = []
    for guess in _first_guesses(patch, hyperbola, belief):
        start = np.concatenate([guess, prior.mean[len(guess) :]])
        fits.append(solve(patch, partial(linearise, patch), start, prior, steps=(3, 8), realign=True))
        if cost(fits[-1]) < patch.misfit(echo) - CONVINCING * hyperbola.snr**2:
            break
    if len(fits) > 1:  # The noise was learnt from the last fit, which gives that one an edge.
        patch.refresh(np.mean([fit.echo for fit in fits], 0))
    return sorted(((cost(fit), fit) for fit in fits), key=lambda pair: pair[0])


@lru_cache(maxsize=64)
def _backscatter(band: Band, index: float, belief: RootBelief) -> Array:
    """Wetnesses x radii x frequencies."""
    permittivities = np.maximum(belief.permittivity + WETNESS_SDS * belief.permittivity_sd, 1)
    k_root = np.array([band.wavenumber(Medium(value, belief.conductivity_s_m)) for value in permittivities])
    orders = forward.scattering(band.wavenumber(typical_soil(index)), k_root[:, None], RADII_M[:, None], 4)
    return (orders @ [1, -2, 2, -2, 2]).astype(np.complex64)


def _first_guesses(patch: Patch, hyperbola: Hyperbola, belief: RootBelief) -> Iterator[Array]:
    """Keeps the hyperbola's shape and tries every radius and delay. A thick root's underside echoes like
    a thin root, so a second guess follows if one of another size and delay is nearly as good.
    """
    antenna, index = patch.antenna, hyperbola.index
    ground = typical_ground(antenna, index)
    shape = point_echo(ground, hyperbola.path_m / index, hyperbola.x_m - patch.x_m, antenna.offset_m)
    gram, seen = patch.normal_equations(shape * patch.source(ground, antenna.offset_m))
    table = _backscatter(ground.band, 1.03 ** round(math.log(index, 1.03)), belief)
    shifts = np.exp(-1j * np.outer(DELAYS / antenna.ghz, patch.omega)).astype(np.complex64)
    tried = (table[:, :, None] * shifts).view(np.float32)
    match = tried @ seen
    energy = np.einsum("...f,...f", (tried.reshape(-1, len(gram)) @ gram).reshape(tried.shape), tried) + 1e-30
    # The shape is only near the truth, which counts as noise; and the soil's loss leaves the amplitude slack.
    noise = 1 + np.max(match**2 / energy) / 300
    slack = noise / 0.12**2
    cost = -((match + slack) ** 2) / (energy + slack) / noise + WETNESS_SDS[:, None, None] ** 2
    limit = cost.min() + 60
    for _ in range(2):
        wetness, radius, delay = best = np.unravel_index(np.argmin(cost), cost.shape)
        if cost[best] > limit:
            return
        moved = max(1 + DELAYS[delay] / antenna.ghz * LIGHT_M_NS / 2 / hyperbola.path_m, 0.5)
        geometry = np.log([hyperbola.path_m * moved, index * moved ** (1 / 3), RADII_M[radius]])
        yield np.array(
            [hyperbola.x_m, *geometry, belief.permittivity + WETNESS_SDS[wetness] * belief.permittivity_sd]
        )
        cost[:, abs(np.log(RADII_M / RADII_M[radius])) < 0.4] = np.inf
        cost[:, :, abs(DELAYS - DELAYS[delay]) < 0.3] = np.inf


def linearise(patch: Patch, values: Array) -> tuple[Array, Array]:
    """The slopes leave out how the weak echoes between root and surface change."""
    values = values.copy()
    values[LOG_INDEX] = np.clip(values[LOG_INDEX], *np.log(INDEX_RANGE))
    values[LOG_RADIUS] = min(values[LOG_RADIUS], values[LOG_PATH] - values[LOG_INDEX], math.log(0.1))
    values[ROOT_PERMITTIVITY] = np.clip(values[ROOT_PERMITTIVITY], 1, 81)
    path_m, index, radius_m, _, soil_s_m, root_s_m, offset_m = np.exp(values[LOG_PATH : LOG_OFFSET + 1])
    band, centre_m, up = band_for(patch.antenna, index), path_m / index, 1 + NUDGE
    ground, denser = (HalfSpace(band, Medium(n**2, soil_s_m)) for n in (index, index * up))
    k_root = band.wavenumber(Medium(values[ROOT_PERMITTIVITY], root_s_m))
    orders, count = ground.orders_for(radius_m), len(patch.x_m)
    own, *nudged = forward.scattering(
        np.array([ground.k, ground.k, ground.k, denser.k]),
        np.array([k_root, k_root, np.sqrt(k_root**2 + NUDGE * band.k_air**2), k_root]),
        radius_m * np.array([[1], [up], [1], [1]]),
        orders,
    )
    places = forward.antennas(values[X] - patch.x_m, offset_m)
    wide = ground.legs(centre_m, places, orders + 1)
    legs = wide[1:-1]
    sent, received = legs[..., :count], legs[..., count:]
    response = forward.response(own, ground.bounce(centre_m, orders))
    other_way = forward.outgoing(response, np.concatenate([received, sent], -1))
    echo = (other_way[..., :count] * sent).sum(0).T

    def change(in_legs: Array) -> Array:
        """In the echo: by way of the transmitter's leg, and of the receiver's."""
        return (other_way * in_legs).sum(0).T.reshape(2, count, -1)

    # The slopes of a Bessel series are its neighbouring orders.
    by_sender, by_receiver = change(wide[2:] + wide[:-2]) * (0.5j * ground.k)
    by_path = change(wide[2:] - wide[:-2]).sum(0) * (ground.k / 2 * centre_m)
    pairs = (sent * received[::-1] * forward.signs(orders)[:, None, None]).transpose(1, 0, 2)
    by_order = ((np.array(nudged) - own) / NUDGE).astype(np.complex64)
    by_order = by_order[..., abs(np.arange(-orders, orders + 1))]
    by_radius, by_root, by_index = (by_order.transpose(1, 0, 2) @ pairs).transpose(1, 2, 0)
    source = patch.source(ground, offset_m)
    by_index += change(denser.legs(centre_m / up, places, orders) - legs).sum(0) / NUDGE
    by_index += echo * ((patch.source(denser, offset_m) / source - 1) / NUDGE)
    by_offset = (by_sender - by_receiver) * (offset_m / 2)
    by_offset += echo * ((patch.source(ground, offset_m * up) / source - 1) / NUDGE)
    # A conductivity is the imaginary part of a permittivity, so the two share one slope.
    by_soil_loss = (by_index + by_path) * (band.loss * soil_s_m / (2 * index**2))
    by_root_loss = by_root * (band.loss * root_s_m)
    detune = 2 * (band.omega / (2 * np.pi * band.centre_ghz) - 1.1)
    terms = np.array([part * term for term in (detune**0, detune, (detune**2 - 1) / 1.5) for part in (1, 1j)])
    slopes = [
        by_sender + by_receiver,
        by_path,
        by_index,
        by_radius,
        by_root,
        by_soil_loss,
        by_root_loss,
        by_offset,
    ]
    spectra = np.array([echo, *slopes, *(echo * terms[:, None].astype(np.complex64))], np.complex64)
    return values, spectra * (source * (1 + values[-PULSE_TERMS:] @ terms)).astype(np.complex64)
