"""`python -m tests.grafana.picture` retakes docs/grafana.png. Shrink it with `pngquant`."""

import tempfile
from pathlib import Path

from dashboards import links
from tests.grafana.clusters import CROWDED, played
from tests.grafana.drawing import VERSIONS, WIDTH, Screen, bundled
from tests.report import chromium

PICTURE = Path(__file__).parents[2] / "docs" / "grafana.png"


def draw(directory):
    with played(directory) as clusters, chromium.launched() as browser:
        screen = Screen(browser, bundled(VERSIONS[-1], directory))
        link = f"/d/{links.IDLE}?var-cluster={CROWDED}"
        drawn = screen.open(link, {"Prometheus": clusters.everywhere}, clusters.played)
        assert drawn.faults() == []
        bottom = screen.page.get_by_text("Scale-down", exact=True).bounding_box()["y"] - 8
        screen.page.screenshot(
            path=PICTURE, clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom}
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        draw(Path(temporary))
