"""Time every explorer in JupyterLab and Chromium, beside the same figure under interact + inline.

Usage: python benchmarks/sliders.py [NOTEBOOK...]
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import lab
import nbformat
import numpy as np

BENCHMARK_DIRECTORY = Path(__file__).parent
MOVE_COUNT = 9
PRINT_TIMES = "import json; print(json.dumps(timed))"

# Moves a slider by one value, or the pointer to a screen position, and returns the milliseconds
# until the start of the first frame that has the new picture.
MOVE = """async ([box, move]) => {
    const explorer = box.querySelector('.lu-explorer'), old = box.querySelector('img')?.src;
    let isPainted = false;
    explorer?.addEventListener('lu-frame', () => isPainted = true, {once: true});
    const start = performance.now();
    if (move.clientX) {
        box.querySelector('.lu-layers').dispatchEvent(new PointerEvent('pointermove', move));
    } else if (explorer) {
        const slider = box.querySelector(`[data-name="${move.control}"] [type=range]`);
        slider.stepUp(move.key === 'ArrowRight' ? 1 : -1);
        for (const type of ['input', 'change']) slider.dispatchEvent(new Event(type));
    } else {
        box.querySelector('.noUi-handle').dispatchEvent(new KeyboardEvent('keydown', move));
    }
    const hasNewImage = picture => picture && picture.src !== old && picture.complete;
    do {
        await new Promise(requestAnimationFrame);
        if (performance.now() - start > 20000) throw Error('the picture did not change');
    } while (!(explorer ? isPainted : hasNewImage(box.querySelector('img'))));
    return performance.now() - start;
}"""


def run_cell(page, index, source):
    """Put code in one of the spare cells, run it, and return what it prints."""
    cell = f"{lab.NOTEBOOK}.model.cells.get({index})"
    page.evaluate(f"source => {cell}.sharedModel.setSource(source)", source)
    lab.show_cell(page, index)
    page.evaluate("async () => { await window.jupyterapp.commands.execute('notebook:run-cell') }")
    outputs = page.evaluate(f"{cell}.toJSON().outputs")
    assert not any(output["output_type"] == "error" for output in outputs), outputs
    return "".join(output.get("text", "") for output in outputs)


def time_moves(page, box, moves):
    page.wait_for_timeout(500)
    times = []
    for move in moves:
        times.append(page.evaluate(MOVE, [box, move]))
        page.wait_for_timeout(60)
    return median(times)


def time_drag(page, index, area):
    """Time a drag across an area of an explorer's picture."""
    run_cell(page, 2, f"EXPLORERS[{index}].widget")
    box = page.locator(".jp-OutputArea-output:has(.lu-explorer)")
    box.locator("img").scroll_into_view_if_needed()
    page.wait_for_timeout(500)
    x, y, width, height = box.locator("img").bounding_box().values()
    left, bottom, right, top = area
    ring = 0.5 + 0.3 * np.exp(
        2.4j * np.arange(MOVE_COUNT + 1)
    )  # Each position is far from the last.
    xs = x + width * (left + (right - left) * ring.real)
    ys = y + height * (1 - bottom - (top - bottom) * (ring.imag + 0.5))
    page.mouse.move(xs[0], ys[0])
    page.mouse.down()
    moves = [{"clientX": x, "clientY": y} for x, y in zip(xs[1:], ys[1:], strict=True)]
    time = time_moves(page, box.element_handle(), moves)
    page.mouse.up()
    return time


def measure_lecture(page, url, directory, path):
    """Yield each explorer's name, and both versions' median times, on screen and in kernel."""
    notebook = nbformat.read(path, as_version=4)
    lecture = "\n".join(
        cell.source + "\npass" for cell in notebook.cells if cell.cell_type == "code"
    )
    sources = [lecture, (BENCHMARK_DIRECTORY / "interact_baseline.py").read_text(), "", ""]
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(notebook, directory / path.name)
    lab.open_notebook(page, url.format(path.name))
    lab.run_all(page)
    for index in range(int(run_cell(page, 3, "print(len(EXPLORERS))"))):
        run_cell(page, 2, f"timed = show_pair({index})")
        control = json.loads(run_cell(page, 3, PRINT_TIMES))["control"]
        slider = page.locator(f'.ours [data-name="{control}"] [type=range]')
        keys = ["ArrowRight", "ArrowLeft"][:: 1 if int(slider.input_value()) < 2 else -1]
        moves = [
            {"key": keys[i // 2 % 2], "control": control, "bubbles": True}
            for i in range(MOVE_COUNT)
        ]
        screen = {}
        for side in "ours", "baseline":
            page.locator(f".{side} img").scroll_into_view_if_needed()
            screen[side] = time_moves(page, page.locator(f".{side}").element_handle(), moves)
        found = json.loads(run_cell(page, 3, PRINT_TIMES))
        kernel = {side: 1e3 * median(times) for side, times in found["seconds"].items()}
        name = f"{path.name[:2]} {found['name'][:44]}"
        yield name, found["heavy"], screen, kernel
        for area in found["areas"][:1]:  # interact has no drag, so its slider is the baseline.
            yield f"{name} (drag)", False, screen | {"ours": time_drag(page, index, area)}


if __name__ == "__main__":
    paths = list(map(Path, sys.argv[1:])) or sorted(
        BENCHMARK_DIRECTORY.parent.glob("notebooks/*.ipynb")
    )
    ratios = {"screen": [], "kernel": []}
    print("| Explorer | To the screen: ours, interact (ms) | In the kernel (ms) |\n|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as directory,
        lab.serve_directory(Path(directory)) as url,
        lab.open_browser() as page,
    ):
        for path in paths:
            for name, heavy, *times in measure_lecture(page, url, Path(directory), path):
                cells = [
                    f"{t['ours']:.0f}, {t['baseline']:.0f}: {t['baseline'] / t['ours']:.1f}×"
                    for t in times
                ]
                print(f"| {name}{' (heavy)' * heavy} | {' | '.join(cells)} |", flush=True)
                for found, t in zip(ratios.values(), times, strict=False):
                    found += [] if heavy else [t["baseline"] / t["ours"]]
    for kind, found in ratios.items():
        print(f"{kind}: median {median(found):.1f}×, least {min(found):.1f}×")
