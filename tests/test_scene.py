import pytest

from tactex import InputError, read_scene, write_scene

LEAST = "[fingers]\nradius = 0.01\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "scene.toml").write_bytes(text.encode())
        return read_scene(tmp_path / "scene.toml")

    return read


def test_only_the_radius_is_required(read):
    scene = read("\ufeff" + LEAST.replace("\n", "\r\n"))
    assert (scene.fingers.radius, scene.object.mass, scene.actions.min_height) == (
        0.01,
        None,
        0.018,
    )


@pytest.mark.parametrize("radius", [0.0001, 0.018, 0.05])
@pytest.mark.parametrize("rest", ["", "[actions]\nradius = 0.3"])
def test_the_default_height_keeps_any_finger_off_the_table(read, radius, rest):
    assert read(f"[fingers]\nradius = {radius}\n{rest}").actions.min_height > radius + 0.005


def test_a_written_scene_reads_back_the_same(read, tmp_path):
    sections = "[sensor]\nnormal_noise = 0\n[actions]\nsides = [[0, 1, 0]]\n"
    scene = read(LEAST + sections + "[recording.columns]\nx = '/pose/x'")
    write_scene(scene, tmp_path / "saved.toml")
    assert read_scene(tmp_path / "saved.toml") == scene


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "fingers.radius is required"),
        ("[fingers]\nraduis = 0.01", "unknown key 'raduis'. Did you mean 'radius'"),
        ("[finger]\nradius = 0.01", "Did you mean 'fingers'"),
        ("radius = 0.01", r"Did you mean 'radius' under \[fingers\]"),
        (LEAST + "table_friction = 0.3", r"'table_friction' under \[object\]"),
        (LEAST + "[actions]\ncenter = [0, 0]", "Did you mean 'centre'"),
        ("[fingers]\nradius = 10", "fingers.radius: .* not millimetres"),
        ("[fingers]\nradius = -1", "fingers.radius: must be greater than 0, not -1"),
        ("[fingers]\nradius = nan", "fingers.radius: must be a finite number"),
        ("[fingers]\nradius = true", "fingers.radius: must be a valid number"),
        ("[fingers]\nradius = 0,01", "not valid TOML.*line 2"),
        ("[[fingers]]\nradius = 0.01", "must be one section"),
        (LEAST + "[object]\nsize = 0.05", r"object.size must be a list like \[0.02, 0.2\]"),
        (LEAST + "[object]\nsize = [0.2, 0.02]", "lower bound must come first"),
        (LEAST + "[actions]\nazimuth = [-72, 72]", "actions.azimuth: .* not degrees"),
        (LEAST + "[actions]\nsides = [[1, 0]]", "actions.sides must be a list like"),
        (LEAST + "[actions]\nsides = [[0, 0, 1]]", "needs an x or a y"),
        (LEAST + "[recording.columns]\ntimes = 't'", "Did you mean 'time'"),
        (LEAST + "[recording.columns]\nx = 'a'\ny = 'a'", "'a' is given for two columns"),
        (LEAST + "[recording]\nforce_frame = 'tcp'", "force_frame: must be 'base' or 'tool'"),
        (LEAST + "[actions]\nmin_height = 0.005", "into the table"),
    ],
)
def test_bad_scenes_are_refused_with_file_key_and_cause(read, text, message):
    with pytest.raises(InputError, match=f"scene.toml: .*{message}"):
        read(text)
