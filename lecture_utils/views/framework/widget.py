"""The widget that shows an explorer in a notebook. `frontend/` has its JavaScript and CSS."""

import html
import json
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython.display import display

_FRONTEND_DIRECTORY = Path(__file__).with_name("frontend")
_SHARED_SCRIPTS = ("elements.js", "painter.js", "picture.js", "controls.js", "player.js", "view.js")
_STATIC_NOTICE = "This is a still picture. Run its cell to move the controls."

# Reopened without its kernel, a notebook shows "model not found" in JupyterLab, although the same
# output holds an image. A hidden fallback (.lu-spare) replaces that message, and no other output.
_STALE_WIDGET_SELECTOR = ".jp-OutputArea-child:has(> .jp-OutputArea-output.jupyter-widgets)"
_FALLBACK_CSS = (
    f"<style>{_STALE_WIDGET_SELECTOR}:has(+ * .lu-spare) {{ display: none }}"
    f"{_STALE_WIDGET_SELECTOR} + * .lu-spare {{ display: block !important }}</style>"
)


def read_frontend_files(*names: str) -> str:
    """Return files of `frontend/`, concatenated. anywidget takes one script, with no imports."""
    return "\n".join((_FRONTEND_DIRECTORY / name).read_text(encoding="utf-8") for name in names)


def read_shared_script() -> str:
    """Return the JavaScript that notebooks and the site share."""
    return read_frontend_files(*_SHARED_SCRIPTS)


class ExplorerWidget(anywidget.AnyWidget):
    """Carries an explorer's state to the browser. `frontend/view.js` lists the requests back.

    Attributes:
        definition: JSON for the constructor of `ExplorerView`.
        background: The data URL of the picture's background.
        state: JSON for `ExplorerView.show`, with the `requestIds` that it answers. ipywidgets
            would take milliseconds to search the same data, as a dictionary, for binary buffers.
    """

    _esm = read_shared_script() + read_frontend_files("slides.js", "notebook.js")
    _css = read_frontend_files("explorer.css", "notebook.css")
    static_notice = traitlets.Unicode(_STATIC_NOTICE).tag(sync=True)
    definition = traitlets.Unicode().tag(sync=True)
    background = traitlets.Unicode().tag(sync=True)
    state = traitlets.Unicode().tag(sync=True)

    def send_state_and_background(self, state: dict[str, Any], background: str | None) -> None:
        """Send `state`, and `background` unless it is None, in one message."""
        with self.hold_sync():
            self.background = background or self.background
            self.state = json.dumps(state, ensure_ascii=False, separators=(",", ":"))


def display_with_fallback(widget: Any, data: dict[str, Any], metadata: dict[str, Any]) -> None:
    """Display `widget`, with the static image in `data` for viewers that have no kernel."""
    # A widget's own MIME bundle, built here because ipywidgets 7 has no method for it.
    view = {"model_id": widget.model_id, "version_major": 2, "version_minor": 0}
    display({"application/vnd.jupyter.widget-view+json": view} | data, metadata=metadata, raw=True)
    image = metadata["image/png"]
    fallback_html = (
        f'{_FALLBACK_CSS}<div class="lu-spare" style="display: none"><i>{_STATIC_NOTICE}</i><br>'
        f'<img width="{image["width"]}" alt="{html.escape(image["alt"])}" '
        f'src="data:image/png;base64,{data["image/png"]}"></div>'
    )
    display({"text/html": fallback_html}, raw=True)


def close_widget(widget: Any) -> None:
    """Remove `widget`, its layout and its style from the page and from ipywidgets' registry."""
    for trait_name in "layout", "style":
        if widget.has_trait(trait_name):
            getattr(widget, trait_name).close()
    widget.close()
