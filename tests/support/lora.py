"""A scripted vLLM that loads LoRA adapters. A reply's text is the source of its weights."""

import json
import threading

from tests.support.backend import Backend, Raw, failure
from tests.support.replies import Answer

BASE = "base-model"


class LoraBackend(Backend):
    def __init__(self):
        self.adapters = {}
        self.reloading_each_step = set()
        self.loads_may_end = threading.Event()
        self.loads_may_end.set()
        super().__init__()
        self.default = self._serve

    @property
    def models(self):
        cards = [{"id": n, "root": s, "parent": BASE} for n, s in dict(self.adapters).items()]
        return [{"id": BASE, "root": BASE, "max_model_len": 4096}, *cards]

    @models.setter
    def models(self, _):
        pass

    def turns(self, model):
        return [seen for seen in list(self.seen) if seen.api and seen.body["model"] == model]

    def _serve(self, seen):
        if seen.path.endswith("load_lora_adapter"):
            return self._change(**seen.body)
        if seen.api is None:
            return failure(404)
        model = seen.body["model"]
        if model != BASE and model not in self.adapters:
            return failure(404, f"The model `{model}` does not exist.")
        return Answer(self.adapters.get(model, BASE))

    def _change(self, lora_name, lora_path=None, load_inplace=False):
        if lora_path is None:
            self.reloading_each_step.discard(lora_name)
            return _done() if self.adapters.pop(lora_name, None) else failure(404)
        if lora_name in self.adapters and not load_inplace:
            return failure(400, f"The lora adapter '{lora_name}' has already been loaded.")
        if "missing" in lora_path:
            return failure(404, f"No adapter found for {lora_path}")
        loaded = threading.Event()

        def load():
            self.loads_may_end.wait()
            self.adapters[lora_name] = lora_path
            if load_inplace:
                self.reloading_each_step.add(lora_name)
            loaded.set()

        threading.Thread(target=load, daemon=True).start()
        return _done(loaded)


def _done(*after):
    return Raw([*after, json.dumps("Success").encode()], headers={"content-type": "text/plain"})
