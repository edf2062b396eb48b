# %% [markdown]
# # From images to touch: DenseTact
#
# > **Takeaway.** Track a pattern inside a soft dome against one unloaded image. Where the flow
# > stretches and swirls is where the object is, and on a sphere a place is a normal.
#
# So far a fingertip has simply reported a contact flag and a normal. The fingertips of
# {cite:t}`gordon2025active` report neither. Each is a DenseTact: a dome of clear silicone with a
# speckled skin, watched from inside by a fisheye camera. A touch drags the speckles a little. This
# chapter turns that into our two readings in four steps: measure how the pattern moved, split the
# movement into pressing, twisting and shearing, find its centre, and trace that pixel back to the
# dome.
#
# We need to know the right answer, so the dome here is **simulated**. It is an elastic solid,
# pressed over a small round patch as in Hertz's theory of contact, and it shares no model with the
# code that reads it. Here is the finished sensor, reading one touch that presses and drags. Angles
# are in radians and forces in newtons.

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np

from book.kit import flipbook, say
from book.real.densetact_figures import potential_centre, show_frames, show_lobes, show_reading

# %%
from tactex.densetact import DenseTact, calibrate
from tactex.densetact.lens import angle_between
from tactex.densetact.synthetic import Load, SyntheticDome

dome = SyntheticDome(seed=0)
unloaded, presses = dome.calibration_frames()
sensor = DenseTact(calibrate(unloaded, presses))

load = Load.at(tilt=0.5, bearing=-2.4, press=3.0, shear=1.2)
image = dome.render(load)
reading = sensor.read(image)
print("contact:", reading.contact)
print("normal: ", reading.normal.round(2))
print("truth:  ", load.normal.round(2))

# %% tags=["remove-input"]
show_frames(unloaded[0], image, reading.fields)

# %% [markdown]
# ## A puzzle
#
# Pressed gel spreads, so the contact should be where the pattern expands most. Now put a finger on
# a tablecloth and drag it to the right. Where does the cloth stretch, and where does it bunch? Is
# either place under your finger?
#
# Neither is: it stretches behind and bunches in front. Any rule that looks only for expansion will
# put a sliding contact behind its true place. We need a quantity that stays centred.
#
# ## Flow
#
# The eye cannot tell the two images apart, but *optical flow* can. It matches each small patch of
# one image to the other, and so gives the displacement $u(p)$ of the pattern at each point $p$ of
# the disc. (This chapter has [symbols of its own](../reference/notation.md#densetact).) Two choices
# make it dependable.
#
# - **Always compare with the unloaded image.** Adding up frame-to-frame flow adds up its errors
#   too, and the sum wanders until it looks like a touch. With a fixed reference, no reading depends
#   on an earlier one, and a dropped frame costs only itself.
# - **Remove the light first.** Flow assumes that a speck keeps its brightness, which auto-exposure
#   breaks. Subtracting the local mean and dividing by the local deviation leaves the pattern alone.
#
# ## Three fields
#
# Two derivatives describe a flow near a point. Its *divergence*, $\partial_x u_x + \partial_y u_y$,
# is how much the pattern expands there. Its *curl*, $\partial_x u_y - \partial_y u_x$, is how much
# it turns. Any flow on the disc is the sum of a part with no curl, a part with no divergence, and a
# part with neither. This is the Helmholtz–Hodge decomposition, which {cite:t}`zhang2019effective`
# use to read force and torque from such sensors:
#
# $$ u = \underbrace{-\nabla D}_{\text{irrotational}} \;
#        \underbrace{-\,\nabla^\perp A}_{\text{solenoidal}} \; + \underbrace{u_h}_{\text{harmonic}} . $$
#
# The *potentials* $D$ and $A$ are two height maps over the disc, and $\nabla^\perp$ is the gradient
# turned by a right angle. So the first part runs down the slopes of $D$, and the second circles
# along the contours of $A$. Take the divergence, and only the first part survives; take the curl,
# and only the second. That gives two Poisson equations,
#
# $$ -\nabla^2 D = \operatorname{div} u, \qquad -\nabla^2 A = \operatorname{curl} u, $$
#
# and holding both potentials at zero on the rim makes their solutions unique. Pressing is a source
# of $D$ and twisting a source of $A$. Both gradients average to zero over the disc, so the net
# sideways motion, the shear, is left in $u_h$.
#
# On a grid, each equation says that a cell is the mean of its four neighbours plus a source. The
# package solves that linear system directly. Simply applying the rule over and over (Jacobi's
# iteration) is far slower, but it is one line, and it must reach the same answer. The outermost
# cells lack a neighbour in the stored flow, so we check the derivatives inside them.

# %%
from scipy import ndimage

from tactex.densetact.fields import POINTS, STEP

fields = reading.fields  # vectors are complex numbers, x + iy
du_dy, du_dx = np.gradient(fields.flow, STEP)
divergence, curl = du_dx.real + du_dy.imag, du_dx.imag - du_dy.real
sources = divergence + 1j * curl
inside = ndimage.binary_erosion(fields.mask)
assert np.allclose(sources[inside], fields.sources[inside])

potential = np.zeros_like(sources)  # D + iA
for _ in range(8000):
    neighbours = sum(np.roll(potential, k, a) for k in (1, -1) for a in (0, 1))
    potential = fields.mask * (neighbours + STEP**2 * fields.sources) / 4
assert np.allclose(potential, fields.potential, rtol=1e-3, atol=1e-6)

# %% [markdown]
# ## The centre of pressure
#
# The paper takes the contact to be at the weighted centre of $D$, and the tablecloth says what
# shear will do to that. Let a patch be dragged along $x$, so that $u = (g(\rho), 0)$. Here $\rho$
# and $\beta$ are distance and bearing from the contact, and $g$ is any bump that fades with
# distance. Then
#
# $$ \operatorname{div} u = g'(\rho)\cos\beta, \qquad \operatorname{curl} u = -g'(\rho)\sin\beta. $$
#
# Each has two opposite lobes, and neither peaks at the contact. But the sum of their squares is
# $g'(\rho)^2$, a ring with the contact at its middle. A pure press or twist is round already. So we
# pool that sum with a Gaussian $G$ and call it the *strain*,
#
# $$ s^2 = G * \left[(\operatorname{div} u)^2 + (\operatorname{curl} u)^2\right], \qquad
#    \bar p = \frac{\sum_p s^4\, p}{\sum_p s^4}. $$
#
# The fourth power keeps the noise of the large, quiet remainder from pulling $\bar p$ to the middle
# of the disc. Mixed loads leave a cross term, and with it a small bias.

# %%
squares = np.abs(fields.sources) ** 2
strain = np.sqrt(ndimage.gaussian_filter(squares, sigma=0.125 / STEP))
centre = np.sum(strain**4 * POINTS) / np.sum(strain**4)
assert abs(centre - fields.centre) < 1e-3

# %% tags=["remove-input"]
show_lobes(fields)

# %% [markdown]
# Contact is a threshold on the peak strain, set from the noise of the unloaded frames. A camera
# that creeps in its mount shifts the whole image, which has no strain and so is not a touch.
#
# ## From a pixel to a normal
#
# A fisheye turns distance from its axis $p_0$ into the angle of a ray, $\psi = k\,|\bar p - p_0|$.
# If the camera sits $e$ dome radii behind the dome's centre, the law of sines, in the triangle of
# camera, centre and contact, gives the contact's tilt from the tip:
#
# $$ \gamma = \psi + \arcsin(e \sin\psi). $$
#
# On a sphere, that direction is the normal. Calibration fits $p_0$, $k$, $e$ and the camera's
# rotation to the known presses.

# %%
from scipy.spatial.transform import Rotation

lens = sensor.calibration.lens
offset = centre - complex(*lens.axis)
ray, bearing = lens.spread * abs(offset), np.angle(offset)
tilt = ray + np.arcsin(lens.setback * np.sin(ray))
outward = Rotation.from_euler("yz", [tilt, bearing]).apply([0, 0, 1])
normal = -Rotation.from_rotvec(lens.rotation).apply(outward)  # into the finger
assert np.allclose(normal, reading.normal, atol=2e-3)

# %% tags=["remove-input"]
naive = lens.normal(potential_centre(fields))
errors = np.degrees(angle_between(np.array([normal, naive]), load.normal))
say(
    f"This normal is {errors[0]:.1f}° off. From the centre of $D$ it would be {errors[1]:.0f}° off."
)

# %% [markdown]
# ## Press, shear and twist
#
# Every setting below was rendered as a camera frame and read back, with its arrows magnified. A
# press shows in the first field, and a twist in the second. Shear moves all three, yet the normal
# hardly notices.


# %% tags=["hide-input"]
def draw(press, shear, twist):
    load = Load.at(0.5, -2.4, press, shear * press, twist * press * dome.patch_radius(press))
    show_reading(sensor.read(dome.render(load)), load)


flipbook(
    draw,
    press=[1, 2.5, 5],
    shear=[0, 0.1, 0.2, 0.4],
    twist=[-0.3, 0, 0.3],
    labels={"press": "press (N)", "shear": "shear ÷ press", "twist": "torque ÷ (press × patch)"},
    start={"press": 5, "shear": 0, "twist": 0},
)

# %% [markdown]
# ## Knowing when not to answer
#
# Optical flow returns a field for any two images, even black ones. So the sensor warps each frame
# back by its flow and checks that the reference reappears. Where it does not, the flow is ignored,
# and if too much is ignored there is no reading. A touch log can say so with an empty `contact`,
# which is not the same as "no contact".

# %%
covered = image.copy()
covered[200:500, 350:650] = 0
trials = {
    "a quarter of the exposure": dome.render(load, exposure=0.25),
    "lights off": dome.render(load, exposure=0.01),
    "partly covered": covered,
    "touched near the rim": dome.render(Load.at(1.3, 0.0, 3.0)),
}
for name, frame in trials.items():
    answer = sensor.read(frame)
    print(f"{name}: contact {answer.contact}, {answer.status}")

# %% [markdown]
# The [benchmark](../benchmarks/densetact.py) measures accuracy and speed, explores a cuboid from
# images alone, and tries a real membrane. The [reference](../reference/densetact.md) shows how to
# run your own sensor. Our normal is still in the fingertip's own frame; the [next chapter](rig.py)
# puts that fingertip on a robot.
#
# ## Exercises
#
# **1. How much shear is too much?** Hold a 2 N press and raise the shear from nothing to 1 N. Plot
# the normal's error for both centres. When does the centre of $D$ pass 5°?

# %% tags=["solution"]
ratios, errors = np.linspace(0, 0.5, 11), []
for ratio in ratios:
    dragged = Load.at(0.5, -2.4, 2.0, 2.0 * ratio)
    found = sensor.read(dome.render(dragged)).fields
    normals = lens.normal(np.array([found.centre, potential_centre(found)]))
    errors.append(np.degrees(angle_between(normals, dragged.normal)))
plt.plot(ratios, errors, "o-", label=["centre of the strain", "centre of $D$"])
plt.gca().set(xlabel="shear ÷ press", ylabel="normal error (°)")
plt.legend()
say(f"By a ratio of {ratios[np.argmax(np.array(errors)[:, 1] > 5)]:.2f}, within ordinary friction.")

# %% [markdown]
# **2. Watch it drift.** Tap the dome ten times, adding up the flow from each frame to the next.
# What strain is left when it is unloaded? Compare with the contact threshold.

# %% tags=["solution"]
from tactex.densetact.fields import Decomposer
from tactex.densetact.flow import Tracker, crop

known = sensor.calibration
before, total = known.reference, 0
for tap in [Load.at(0.5, -2.4, force, 0.4 * force) for force in (1.0, 2.0, 4.0, 0.0)] * 10:
    frame = dome.render(tap)
    now = crop(frame, known.size, known.disc, "tap")
    before, total = now, total + Tracker(before)(now).fields.flow
summed = Decomposer(ndimage.binary_erosion(fields.mask, iterations=3))(total).strain.max()
assert sensor.read(frame).strain < known.threshold < summed
say(
    f"The sum leaves a strain of {summed:.3f}, against a threshold of {known.threshold:.3f}: "
    f"a touch that is not there. With a fixed reference it is {sensor.read(frame).strain:.3f}."
)

# %% [markdown]
# **3. The lightest touch.** Find the least force that this dome feels. Why does it matter that a
# missed touch reads as "no contact"?

# %% [markdown] tags=["solution"]
# The estimator takes "no contact" as evidence of free space. If a light touch is missed, the finger
# rests on a surface that the log says is not there. So the likelihood must allow for misses, and
# an approach should press on past the first touch.

# %% tags=["solution"]
forces = np.arange(0.02, 0.5, 0.02)
least = next(f for f in forces if sensor.read(dome.render(Load.at(0.5, 0.0, f))).contact)
say(f"This simulated dome first feels {least:.2f} N.")
