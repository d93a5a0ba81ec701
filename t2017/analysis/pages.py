"""Pages that are one file, need no network, and show in a notebook. Their code is in web/."""

import base64
import html
import json
import string
from importlib import resources
from typing import Any, ClassVar

import numpy as np

from t2017.files import AnyPath, replacing


class Page:
    script: ClassVar[str]  # Its name in web/.

    def page_data(self) -> dict[str, Any]:
        raise NotImplementedError

    def html(self) -> str:
        def read(name: str) -> str:
            return (resources.files(__package__) / "web" / name).read_text("utf-8")

        # Users' text reaches the page only here, and with no "<" it cannot end its element.
        data = json.dumps(self.page_data(), default=lambda x: x.tolist()).replace("<", "\\u003c")
        script = read("figures.js") + read(f"{self.script}.js")
        template = string.Template(read("page.html"))
        return template.substitute(style=read("page.css"), data=data, script=script)

    def write_page(self, path: AnyPath) -> None:
        with replacing(path) as file:
            file.write(self.html().encode())

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and names apart from the notebook's."""
        return (
            '<iframe sandbox="allow-scripts allow-downloads" style="width: 100%; height: 800px; '
            f'border: 0" srcdoc="{html.escape(self.html())}"></iframe>'
        )


def packed_weights(weights: np.ndarray) -> str:
    """Numbers from 0 to 1 at 16 bits each, as figures.js unpacks them."""
    return base64.b64encode(np.round(weights.clip(0, 1) * 65535).astype("<u2").tobytes()).decode()
