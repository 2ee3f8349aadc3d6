"""How a lecture looks in JupyterLab. This goes into each notebook's metadata.

jupyterlab-fonts, which comes with jupyterlab-deck, turns it into CSS. "&" is the notebook.
"""


def scale_length(pixels: float) -> str:
    """Return a length that is given for a screen of 1280 × 720, and grows with the real one."""
    return f"calc({pixels} * var(--lu-unit))"


SLIDES = {
    "--lu-unit": "min(100vw / 1280, 100vh / 720)",
    "--lu-text": scale_length(15),
    "--lu-tallest": scale_length(425),
    **{
        f"--jp-content-font-size{level}": scale_length(size)
        for level, size in enumerate([18, 22, 25, 28, 33, 42])
    },
    "--jp-content-line-height": "1.35",
    "--jp-content-heading-margin-top": "0.3em",
    "--jp-content-heading-margin-bottom": "0.4em",
    "--jp-code-font-size": scale_length(19),
    "& .jp-deck-mod-onscreen": {
        "content-visibility": "visible !important",  # Otherwise JupyterLab guesses its height.
        "padding": f"{scale_length(3)} {scale_length(20)} !important",
    },
    # `STYLES` takes this colour away for the margins, but a slider's track needs it.
    "& .jp-Cell": {"--jp-layout-color3": "var(--jp-border-color1)"},
    "& .jp-WindowedPanel-outer": {"padding": "0 !important"},
    "& .jp-WindowedPanel-outer::after": {"display": "none !important"},  # Room to scroll on.
    "& :is(.jp-Collapser, .jp-InputPrompt, .jp-OutputPrompt, .jp-OutputArea-promptOverlay)": {
        "display": "none !important"
    },
    # The audience wants the figure, and not the line that asks for it.
    "& .jp-CodeCell:has(.lu-explorer) .jp-Cell-inputWrapper": {"display": "none"},
    "& .jp-CodeCell:has(.jp-RenderedImage) .jp-Cell-inputWrapper": {"display": "none"},
    "& .jp-RenderedHTMLCommon table": {"font-size": scale_length(20)},
    "& .jp-RenderedHTMLCommon :is(p, ol, ul)": {"margin-bottom": "0.5em"},
    "& .jp-CodeCell:has(.lu-explorer) + .jp-Cell .jp-RenderedHTMLCommon": {
        "font-size": scale_length(19)
    },
    "& .jp-CodeCell:has(.lu-explorer) + .jp-Cell :is(p, ol)": {"margin-bottom": "0.1em"},
    "& .jp-RenderedImage img": {"width": scale_length(1160), "display": "block", "margin": "auto"},
}

# The explorers darken themselves, in `panel.css`. This does the same for the still pictures.
DARK = {
    "& :is(.jp-RenderedImage, .lu-spare) img": {
        "filter": "invert(0.944) hue-rotate(180deg) brightness(1.2)"
    },
}

STYLES = {
    ":root": {
        "body[data-jp-deck-mode='presenting'] &": SLIDES,
        # The margins beside a slide are grey otherwise.
        "body[data-jp-deck-mode='presenting']:has(&)": {
            "--jp-layout-color3": "var(--jp-layout-color0)"
        },
        "body[data-jp-theme-light='false'] &": DARK,
    }
}
