"""Reads a report in a real browser as a user does: by its words, its pixels and the pointer."""

import re
from contextlib import contextmanager

MARKUP = "<img src=x onerror=reportError(1)>"
HOSTILE = f"{MARKUP}</script><!--<script> &amp; $& __GPUMEMTRACE_DATA__ é"
TENSOR_COLOUR = {"light": (0x00, 0x72, 0xB2), "dark": (0x56, 0xB4, 0xE9)}
OLD_RUN_COLOUR = (0xE6, 0x9F, 0x00)
TIMEOUT_MS = 60_000  # for a busy machine

FIND_PIXELS = """(canvas, colour) => {
  const {data, width} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const found = [];
  for (let at = 0; at < data.length; at += 4) {
    if (data[at + 3] > 200 && colour.every((value, part) => Math.abs(data[at + part] - value) < 16)) {
      found.push([(at / 4) % width, Math.floor(at / 4 / width)]);
    }
  }
  return found;
}"""


class Tabs:
    """A new tab costs more than most tests, so each is used again."""

    def __init__(self, browser):
        self.browser, self.idle = browser, []

    @contextmanager
    def opened(self, path):
        """Fails if the page reports an error, or asks for anything but its own file."""
        page = self.idle.pop() if self.idle else self.browser.new_page(offline=True)
        page.set_default_timeout(TIMEOUT_MS)
        page.set_viewport_size({"width": 1280, "height": 800})
        page.emulate_media(color_scheme="light")
        page.mouse.move(0, 0)
        errors, requests = [], []
        listeners = {
            "console": lambda message: errors.append(message.text) if message.type == "error" else None,
            "pageerror": lambda error: errors.append(str(error)),
            "request": lambda request: requests.append(request.url),
        }
        for event, listener in listeners.items():
            page.on(event, listener)
        page.goto(path.as_uri())
        settle(page)
        yield page
        settle(page)
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
        self.idle.append(page)
        assert errors == []
        assert requests == [path.as_uri()]


def sizes_in(locator):
    """The exact bytes behind each size that is shown."""
    return locator.locator("data").evaluate_all("nodes => nodes.map(node => Number(node.value))")


def rows_of(parent, table):
    return parent.get_by_role("table", name=table, exact=True).locator("tbody tr").all()


def fact(card, label):
    """What a card says beside a label."""
    return card.locator(f'dt:text-is("{label}") + dd')


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def pixels_of(chart, colour):
    """The (x, y) of each pixel of the chart that has this colour."""
    settle(chart.page)
    return chart.locator("canvas").first.evaluate(FIND_PIXELS, list(colour))


def point_at(chart, share):
    """Moves the pointer to a share of the time axis."""
    area = chart.locator(".u-over")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    chart.page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2, steps=3)


def drag(chart, start, end):
    point_at(chart, start)
    chart.page.mouse.down()
    point_at(chart, end)
    chart.page.mouse.up()


def span_of(chart):
    """The first and last second, or iteration, that the chart says it shows."""
    settle(chart.page)
    start, end = re.findall(r"[\d.]+", chart.locator(".span").text_content().replace(",", ""))[:2]
    return float(start), float(end)


def press(parent, *names):
    for name in names:
        parent.get_by_role("button", name=name, exact=True).click()


def zoom_at(chart, share, notches):
    """Turns the wheel with Ctrl held. Two notches halve the span."""
    point_at(chart, share)
    chart.page.keyboard.down("Control")
    for _ in range(notches):
        chart.page.mouse.wheel(0, -100)
    chart.page.keyboard.up("Control")


def share_at(chart, seconds):
    start, end = span_of(chart)
    return (seconds - start) / (end - start)
