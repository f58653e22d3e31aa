"""Images in each vendor's form, as files of a folder, and through import, export and backup."""

import base64
import io
import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image as Pixels
from PIL import ImageCms
from PIL.PngImagePlugin import PngInfo

from judgeops import Client
from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.files.folder.image_archives import unpack_images
from judgeops.model.item_images import all_images, images_in
from judgeops.model.item_texts import item_texts
from judgeops.model.pictures import picture_of, size_of
from judgeops.model.records import Contents, Item
from judgeops.model.transcript.images import Image
from judgeops.model.transcript.text import content_text
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.sets.uploads import import_paths
from judgeops.workspace import Workspace
from tests.support.images import (
    BLUE,
    FORMS,
    GREEN,
    RED,
    asking,
    colour_of,
    data_url,
    encoded,
    image_bytes,
    opened,
)
from tests.support.sets import definition
from tests.support.web import client, serving, token


def inline(data):
    return Image(base64.b64encode(data).decode(), inline=True)


def stored_colours(workspace, name="shots"):
    pool = open_pool(workspace, name)
    items = pool.items(range(pool.size))
    return [[colour_of(picture_of(it).data) for it in all_images(item)] for item in items]


def store(workspace, *items):
    return import_contents(workspace, OPERATOR, Contents(definition(strata=[]), items))


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_its_image_and_a_text_without_bytes_or_a_file_name(form):
    red, green = FORMS[form](encoded(RED)), FORMS[form](encoded(GREEN))
    (image,) = images_in(red)
    assert colour_of(picture_of(image).data) == RED
    text = content_text(red)
    assert text.count("[Image ") == 1 and "iVBOR" not in text and "vendor" not in text
    assert text != content_text(green) and len(text) == len(content_text(green))


@pytest.mark.parametrize("form", [*FORMS, "base64 alone"])
def test_a_search_does_not_look_in_an_image(form):
    data = encoded()
    content = FORMS.get(form, str)(data)
    texts = " ".join(text for _, text in item_texts(Item("i", content, fields={"aside": content})))
    assert data[:11] not in texts and data[-20:] not in texts and "shown below" not in texts


@pytest.mark.parametrize(
    "text",
    [
        f'<img src="{data_url()}">',
        f"background: url({data_url()});",
        '{"type": "image", "url": "logo.png"}',
        "See ![chart](https://example.org/a.png)",
    ],
)
def test_code_and_data_that_mention_an_image_stay_as_written(text):
    assert content_text(text) == text and not images_in(text)


def test_an_image_search_result_is_data_and_a_screenshot_by_id_is_an_image():
    found = [{"role": "tool", "content": [{"type": "image", "url": "https://example.org/a.png"}]}]
    shot = {"type": "computer_screenshot", "file_id": "file-1"}
    assert not images_in(found)
    (image,) = images_in([{"type": "computer_call_output", "output": shot}])
    assert not image.inline


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF"])
def test_a_picture_is_upright_and_has_no_metadata(kind):
    exif, texts = Pixels.Exif(), PngInfo()
    exif[0x112], exif[0x131] = 6, "SecretPainter"
    texts.add_text("parameters", "SecretPainter")
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    options = {"exif": exif, "pnginfo": texts, "comment": "SecretPainter", "icc_profile": profile}
    data = image_bytes(kind=kind, **options) + b"<script>SecretPainter</script>"
    picture = picture_of(inline(data))
    assert data.count(b"SecretPainter") > 1 and b"Secret" not in picture.data
    assert (
        opened(picture.data).size
        == size_of(inline(data))
        == ((64, 48) if kind == "GIF" else (48, 64))
    )
    assert not opened(picture.data).info.keys() & {"exif", "icc_profile", "comment"}
    assert colour_of(picture.data) == pytest.approx(RED, abs=3)


@pytest.mark.parametrize(
    ("mode", "value", "shown"),
    [("I;16", 0x8000, (128,) * 3), ("LA", (9, 0), (9, 9, 9, 0)), ("1", 1, (255,) * 3)],
)
def test_deep_and_transparent_pixels_keep_their_values(mode, value, shown):
    file = io.BytesIO()
    Pixels.new(mode, (4, 4), value).save(file, "PNG")
    assert opened(picture_of(inline(file.getvalue())).data).getpixel((0, 0)) == shown


@settings(max_examples=150)
@given(st.sampled_from(["PNG", "JPEG", "WEBP", "GIF"]), st.integers(0, 400), st.binary(max_size=4))
def test_any_damage_gives_a_picture_or_a_clear_error(kind, at, junk):
    data = image_bytes(kind=kind)
    at %= len(data)
    try:
        picture = picture_of(inline(data[:at] + junk + (data[at + len(junk) :] if junk else b"")))
    except InputError as error:
        assert str(error).startswith("is ")
    else:
        opened(picture.data).load()


SVG = base64.b64encode(b'<svg xmlns="http://www.w3.org/2000/svg"><script/></svg>').decode()
FRAMES = {"save_all": True, "append_images": [Pixels.new("RGB", (64, 48), BLUE)]}


@pytest.mark.parametrize(
    ("urls", "problem"),
    [
        (lambda: [data_url(), data_url()[:-60]], "Image 2 of the item 'bad' is damaged"),
        (lambda: [f"data:image/svg+xml;base64,{SVG}"], "not a PNG, JPEG, GIF or WebP"),
        (lambda: [data_url(kind="GIF", **FRAMES)], "is animated"),
        (lambda: [data_url(size=(8001, 2))], "8,000 a side"),
        (lambda: [data_url(size=(1400, 1400), compress_level=0)], "limit of 5 MiB"),
        (lambda: [data_url()] * 101, "101 images, and the limit is 100"),
    ],
)
def test_an_import_with_a_bad_image_says_which_and_stores_nothing(workspace, urls, problem):
    store(workspace, Item("first", "a", "b"))
    with pytest.raises(InputError, match=problem):
        store(workspace, Item("good", data_url(), "c"), Item("bad", asking("?", *urls()), "d"))
    assert open_pool(workspace, "tickets").size == 1


def test_an_import_says_which_images_nobody_will_see(workspace):
    linked = Item("linked", asking("?", "https://example.org/a.png"), "b")
    notes = store(workspace, linked, Item("aside", "a", "b", fields={"chart": data_url()})).notes
    assert any("1 item has an image that is only an address" in note for note in notes)
    assert any("images in 'chart'" in note for note in notes)


@pytest.mark.parametrize(
    "made",
    [
        lambda d: Item("", FORMS["ollama"](d), "A square, as far as I can see."),
        lambda d: Item("", FORMS["anthropic"](d), "A square, as far as I can see."),
        lambda d: Item("", "What is it?", "A square, I think.", fields={"context": d}),
    ],
)
def test_items_that_differ_only_in_their_image_are_not_duplicates(workspace, made):
    def batch(prefix, first):
        items = [made(encoded((first + n, 0, 0))) for n in range(12)]
        for n, item in enumerate(items):
            item.id = f"{prefix}{n}"
        return items

    store(workspace, *batch("a", 0))
    assert store(workspace, *batch("b", 50)).added == {"items": 12}
    assert len(set(open_pool(workspace, "tickets").family.tolist())) == 24
    with pytest.raises(InputError, match="count twice"):
        store(workspace, *batch("c", 0))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "shots"
    (folder / "img" / "day 1").mkdir(parents=True)
    (folder / "set.toml").write_text('[criteria.right]\nquestion = "Right?"\n')
    for name, colour in (("img/r.png", RED), ("img/day 1/g.PNG", GREEN), ("b.gif", BLUE)):
        (folder / name).write_bytes(image_bytes(colour, kind=name[-3:].upper()))
    shot = [{"role": "tool", "content": [{"type": "image", "path": "img\\r.png"}]}]
    write_items(
        folder,
        {"input": asking("What?", "img/r.png", "./b.gif"), "output": "Two"},
        {"input": "Draw it", "output": "img/day 1/g.PNG"},
        {"input": "What?", "output": "Blue", "image": "b.gif"},
        {"input": "Open it", "output": shot},
    )
    return folder


def write_items(folder, *rows):
    (folder / "items.jsonl").write_text("\n".join(map(json.dumps, rows)))


COLOURS = [[RED, BLUE], [GREEN], [BLUE], [RED]]


def test_images_survive_export_and_backup(any_workspace, folder, tmp_path, cli, monkeypatch):
    import_paths(any_workspace, OPERATOR, [folder])
    assert not import_paths(any_workspace, OPERATOR, [folder]).added
    shutil.rmtree(folder)
    assert cli("export", "shots", tmp_path / "out").exit_code == 0
    import_paths(any_workspace, OPERATOR, [tmp_path / "out"], name="copy")
    assert stored_colours(any_workspace) == stored_colours(any_workspace, "copy") == COLOURS
    assert cli("backup", tmp_path / "saved").exit_code == 0
    monkeypatch.setenv("JUDGEOPS_HOME", str(tmp_path / "other"))
    monkeypatch.delenv("JUDGEOPS_DATABASE_URL", raising=False)
    assert cli("restore", tmp_path / "saved").exit_code == 0
    with Workspace() as restored:
        assert stored_colours(restored) == COLOURS


def test_a_folder_a_table_and_a_zip_file_take_their_images_to_a_server(workspace, folder, tmp_path):
    table = folder / "graded.csv"
    table.write_text(
        "question,answer,Photo,human\nWhat?,Red,img/r.png,pass\nWhat?,Red,b.gif,fail\n"
    )
    with serving(workspace) as url, Client(url, token(workspace, "lead")) as remote:
        remote.import_files(folder)
        remote.import_files(table, set="table", human=["human"])
    assert stored_colours(workspace) == COLOURS
    assert stored_colours(workspace, "table") == [[RED], [BLUE]]
    archive = shutil.make_archive(tmp_path / "sent", "zip", tmp_path, "shots")
    with Path(archive).open("rb") as file:
        upload = {"file": (file, "sent.zip")}
        reply = client(workspace, "lead").post("/api/v1/imports?set=zipped", data=upload)
    assert reply.status_code == 200 and stored_colours(workspace, "zipped") == COLOURS


def test_a_table_is_uploaded_with_its_images_in_a_zip_file_or_loose(workspace, folder, tmp_path):
    (folder / "set.toml").unlink()
    (folder / "items.jsonl").unlink()
    (folder / "graded.csv").write_text("question,answer,Photo,human\nWhat?,Red,b.gif,fail\n")
    archive = Path(shutil.make_archive(tmp_path / "sent", "zip", tmp_path, "shots"))
    with ZipFile(archive, "a") as zipped:
        zipped.writestr("__MACOSX/shots/._graded.csv", b"\0\5")
    lead = client(workspace, "lead")
    for name, paths in (("a", [archive]), ("b", [folder / "b.gif", folder / "graded.csv"])):
        files = [(io.BytesIO(path.read_bytes()), path.name) for path in paths]
        query = {"set": name, "options": '{"human": ["human"]}'}
        reply = lead.post("/api/v1/imports", query_string=query, data={"file": files})
        assert reply.status_code == 200, reply.text
        assert stored_colours(workspace, name) == [[BLUE]]


def test_a_row_stored_without_its_image_as_by_an_earlier_release_is_refused(workspace, folder):
    write_items(folder, {"input": "What?", "output": "Red", "image": "late.png"})
    assert "not in the file's folder" in import_paths(workspace, OPERATOR, [folder]).notes[0]
    (folder / "late.png").write_bytes(image_bytes())
    with pytest.raises(InputError, match="without its image"):
        import_paths(workspace, OPERATOR, [folder])
    assert open_pool(workspace, "shots").size == 1


@pytest.mark.parametrize("path", ["../outside.png", "link.png", "up/outside.png", None, "gone.png"])
def test_no_path_leaves_the_folder(workspace, folder, tmp_path, path):
    outside = tmp_path / "outside.png"
    outside.write_bytes(image_bytes())
    (folder / "link.png").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    path = path or str(outside)
    in_column = [{"input": "?", "output": "a", "image": name} for name in (path, "b.gif")]
    for rows in ([{"input": asking("?", path), "output": "a"}], in_column):
        write_items(folder, *rows)
        with pytest.raises(InputError, match=r"row 1: the image .* is not a file in"):
            import_paths(workspace, OPERATOR, [folder])
    refused = pytest.raises(InputError, match="is not a file in")
    with serving(workspace) as url, Client(url, token(workspace, "lead")) as remote, refused:
        remote.import_files(folder)


def test_an_archives_member_is_never_written_outside_its_folder(tmp_path):
    with ZipFile(tmp_path / "a.zip", "w") as zipped:
        for name in ("../a.png", "x/../../b.png", f"{tmp_path}/c.png", "..\\d.png", "x/e.png"):
            zipped.writestr(name, b"x")
    with ZipFile(tmp_path / "a.zip") as zipped:
        unpack_images(zipped, tmp_path / "in")
    assert list(tmp_path.rglob("*.png")) == [tmp_path / "in/x/e.png"]
