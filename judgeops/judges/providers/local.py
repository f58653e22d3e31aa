"""Judges on this machine: a Python function, or a program that reads and writes JSON."""

import importlib.util
import json
import pkgutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from judgeops.deadlines import within
from judgeops.errors import InputError, quoted
from judgeops.files.table.cells import json_value
from judgeops.judges.calls import Attempt
from judgeops.judges.endpoints import Endpoint
from judgeops.judges.prompts import Prompt
from judgeops.judges.providers.base import Provider, read_reply, read_verdict
from judgeops.model.categories import as_text
from judgeops.model.definition import Judge
from judgeops.model.evidence import fields_for_judge
from judgeops.model.identity import fold
from judgeops.model.pictures import picture_of
from judgeops.store.judge_endpoints import code_hash, function_file, module_of

LOAD_SECONDS = 600
"""Importing a function may load a model, which takes far longer than a call."""
_loaded_code: dict[str, str] = {}


class _Local(Provider):
    @property
    def _folder(self) -> Path:
        return self.home / Path(self.endpoint.path).expanduser()

    def _cannot_show(self, count: int) -> str | None:
        if self.endpoint.images is None:
            return (
                "A function or a program is taken to read only text. If it reads the payload's "
                "`images`, give its endpoint `images = true` in config.toml."
            )
        return super()._cannot_show(count)

    def _payload(self, prompt: Prompt) -> dict[str, Any]:
        item = prompt.call.item
        pictures = {image.marker: picture_of(image) for image in prompt.shown_images}
        images = {
            marker: {"media_type": picture.media_type, "data": picture.encoded}
            for marker, picture in pictures.items()
        }
        return prompt.parts | {
            **({"images": images} if self.endpoint.images else {}),
            "id": item.id,
            "fields": fields_for_judge(item.fields, prompt.criterion, self.judge.prompt),
            "criterion": prompt.call.criterion,
            "question": prompt.criterion.question,
            "guidance": prompt.criterion.guidance,
            "values": list(prompt.criterion.range or prompt.criterion.values),
            "model": self.judge.model,
            "parameters": dict(self.judge.parameters),
            "system": prompt.system,
            "prompt": prompt.user,
        }

    def _timed_out(self) -> Attempt:
        return Attempt(problem="timeout", detail=f"No answer within {self.endpoint.timeout:g} s.")


class Function(_Local):
    def __init__(self, endpoint: Endpoint, judge: Judge, home: Path) -> None:
        super().__init__(endpoint, judge, home)
        if str(self._folder) not in sys.path:
            sys.path.append(str(self._folder))
        try:
            load = partial(_load, endpoint.function or "", self._folder)
            self._function = within(max(endpoint.timeout, LOAD_SECONDS), load)
        except Exception as error:
            raise InputError(
                f"Cannot load the function {quoted(endpoint.function)}: {error!r}. Write it as "
                f'"module:name", with the module installed or in {self._folder}.'
            ) from None

    def _request(self, prompt: Prompt, previous: Attempt) -> Attempt:
        try:
            return within(self.endpoint.timeout, partial(self._call, prompt))
        except TimeoutError:
            return self._timed_out()

    def _call(self, prompt: Prompt) -> Attempt:
        try:
            result = self._function(self._payload(prompt))
        except (Exception, SystemExit) as error:
            detail = f"The function raised {error!r}."
            if isinstance(error, KeyError) and str(error) in map(repr, prompt.call.item.fields):
                detail += " A judge gets only the fields that the criterion lists under `show`."
            return Attempt(problem="server_error", detail=detail, then="retry")
        if isinstance(result, bool) and prompt.criterion.answer_scale.pass_fail:
            result = "pass" if result else "fail"
        text = result if isinstance(result, str) else json.dumps(result, default=json_value)
        return _read(text, prompt)


def _load(function: str, folder: Path) -> Callable[[dict[str, Any]], object]:
    """Import the function, and reload its module if the file has changed. Otherwise a running
    server would store the old code's verdicts under the new version."""
    name, file = module_of(function), function_file(function, folder)
    code = code_hash(file)
    if file and _loaded_code.setdefault(name, code) != code:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None  # the file's name ends in .py
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        _loaded_code[name] = ""  # until it has run to its end
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
        _loaded_code[name] = code
    loaded: Callable[[dict[str, Any]], object] = pkgutil.resolve_name(function)
    return loaded


class Program(_Local):
    def _request(self, prompt: Prompt, previous: Attempt) -> Attempt:
        try:
            process = subprocess.run(
                self.endpoint.command,
                input=json.dumps(self._payload(prompt)).encode(),
                capture_output=True,
                cwd=self._folder,
                timeout=self.endpoint.timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return self._timed_out()
        except OSError as error:
            detail = f"Cannot start {quoted(self.endpoint.command[0])}: {error.strerror}."
            return Attempt(problem="unreachable", detail=detail, then="stop")
        if process.returncode:
            stderr = process.stderr.decode(errors="replace").strip()
            last_line = stderr.rpartition("\n")[2]
            detail = f"The program exited with status {process.returncode}: {last_line}"
            return Attempt(problem="server_error", detail=detail, reply=stderr, then="retry")
        return _read(process.stdout.decode(errors="replace"), prompt)


def _read(text: str, prompt: Prompt) -> Attempt:
    """A bare answer on the scale is accepted. An object may add `probability` and `model`.

    On a scale of pass and fail, an object's `score` runs from 0 for a sure fail to 1 for a sure
    pass. Without a verdict beside it, it passes from a half up.
    """
    scale, extra = prompt.criterion.answer_scale, {}
    if bare := read_verdict(text, scale, rounds=True):
        return replace(bare, reply=text)
    with suppress(ValueError, RecursionError):
        if text.lstrip().startswith("{"):
            extra = json.loads(text.strip(), strict=False)
    attempt = read_reply(text, scale, rounds=True)
    score = _share(extra.get("score")) if scale.pass_fail else None
    if score is not None and "verdict" not in map(fold, extra):
        value, reason = "pass" if score >= 0.5 else "fail", as_text(extra.get("reason"))
        attempt = Attempt(value=value, reason=reason, reply=text)
    if attempt.value is not None:
        attempt.probability, model = _share(extra.get("probability")), extra.get("model")
        if attempt.probability is None and score is not None:
            attempt.probability = score if attempt.value == "pass" else 1 - score
        attempt.served_model = model if isinstance(model, str) and model else None
    return attempt


def _share(number: Any) -> float | None:
    return float(number) if type(number) in (int, float) and 0 <= number <= 1 else None
