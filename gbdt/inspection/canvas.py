"""Dots, lines and words at given places in a Graphviz drawing (library)."""

import json
from typing import NamedTuple

from gbdt.drawing import Drawing, dot_text, lay_out

INK, FAINT = "#222222", "#666666"
POINTS_PER_INCH = 72  # Graphviz gives places in points, but sizes in inches


class Box(NamedTuple):
    """A rectangle, in points. Heights grow upwards."""

    left: float
    bottom: float
    right: float
    top: float

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


def text_width(text: str, size: float) -> float:
    """Estimate a width generously. East Asian characters are wider than the rest."""
    return size * sum(0.62 if letter < "\u1100" else 1.0 for letter in text)


class Canvas:
    """A graph whose boxes have been placed, so that we can draw and write among them.

    The graph must be strict: then naming an arrow again changes it, and adds no second
    one. Each box is pinned where `dot` put it, and loses its label.
    """

    def __init__(self, graph: Drawing) -> None:
        self.graph = graph
        self.shapes: list[str] = []  # in Graphviz's language xdot
        self.boxes: dict[str, Box] = {}
        layout = json.loads(lay_out(graph.source, "json"))
        self.frame = Box(*map(float, layout["bb"].split(",")))
        for node in layout["objects"]:
            x, y = map(float, node["pos"].split(","))
            dx = POINTS_PER_INCH * float(node["width"]) / 2
            dy = POINTS_PER_INCH * float(node["height"]) / 2
            self.boxes[node["name"]] = Box(x - dx, y - dy, x + dx, y + dy)
            pinned = {key: node[key] for key in ("pos", "width", "height")}
            graph.node(node["name"], "", **pinned)
        names = list(self.boxes)
        for edge in layout.get("edges", []):
            tail, head = names[edge["tail"]], names[edge["head"]]
            graph.edge(tail, head, pos=edge["pos"], lp=edge["lp"])
        graph.attr("node", shape="plain", style="solid")

    def pen(self, colour: str, width: float = 1, style: str = "solid") -> None:
        """Set the look of the shapes that follow."""
        settings = [
            ("c", colour),  # of lines
            ("C", colour),  # of fills
            ("S", style),
            ("S", f"setlinewidth({width})"),
        ]
        for code, value in settings:
            self.shapes.append(f"{code} {len(value)} -{value}")

    def dot(self, x: float, y: float, radius: float) -> None:
        self.shapes.append(f"E {x:.1f} {y:.1f} {radius} {radius}")

    def line(self, x0: float, y0: float, x1: float, y1: float) -> None:
        self.shapes.append(f"L 2 {x0:.1f} {y0:.1f} {x1:.1f} {y1:.1f}")

    def fill(self, box: Box) -> None:
        left, bottom, right, top = (f"{edge:.1f}" for edge in box)
        corners = f"{left} {bottom} {right} {bottom} {right} {top} {left} {top}"
        self.shapes.append(f"P 4 {corners}")

    def write(
        self, x: float, y: float, text: str, size: float = 8, **style: str
    ) -> None:
        """Centre one line of text on a point."""
        unwrapped = dot_text([text], len(text) + 1)
        self.put_label(x, y, unwrapped, fontsize=str(size), **style)

    def put_label(self, x: float, y: float, label: str, **style: str) -> None:
        """Centre on a point a label that has been through `dot_text`."""
        name = f"text{len(self.graph.body)}"
        style = {"fontname": "Helvetica", "fontcolor": FAINT} | style
        self.graph.node(name, label, pos=f"{x:.1f},{y:.1f}", **style)

    def finish(self) -> Drawing:
        """Return the graph, which tells Graphviz to leave everything where it is."""
        # Older versions of Graphviz cannot read a long string unless it is broken.
        self.graph.attr(layout="nop2", _background=" \\\n".join(self.shapes))
        return self.graph
