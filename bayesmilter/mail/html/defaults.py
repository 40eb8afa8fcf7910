"""The styles that tags and old attributes give (the HTML Standard, section 15)."""

from turbohtml import Element

from bayesmilter.mail.html.declarations import Block, Style, block_of
from bayesmilter.mail.html.values import NORMAL_FONT_PIXELS, Colour, Length, colour

_BLOCKS = """address article aside blockquote body br caption center dd details dialog dir div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr html legend li listing
    main marquee menu nav ol option p plaintext pre search section select summary text textarea ul
    xmp"""
UNSHOWN = frozenset(("head", "title", "style", "script", "datalist", "noembed", "noframes", "rp"))
CHILDLESS = frozenset(("template", "iframe", "video", "audio", "meter", "progress"))
"""No style can show what these hold."""

_TAG_STYLES: dict[str, Style] = {
    **{tag: {"display": "block"} for tag in _BLOCKS.split()},
    **{tag: {"display": "table-cell"} for tag in ("td", "th", "tr", "tbody", "thead", "tfoot")},
    **{tag: {"display": "none"} for tag in UNSHOWN},
    "table": {"display": "table"},
    "img": {"display": "inline-block", "picture": True},
    "mark": {"background-color": None},
    "svg": {"color": None},
    **{
        tag: {"display": "block", "color": None, "font-size": None}
        for tag in ("button", "input", "select", "textarea")
    },
}
TAG_STYLES = {tag: block_of(style) for tag, style in _TAG_STYLES.items()}
NO_STYLE = block_of({})
LINK_STYLE = block_of({"color": None})
QUIRKS_TAG_STYLES = TAG_STYLES | {"table": block_of({"display": "table", "font-size": None})}
"""Without a modern doctype, a table does not inherit the size of the font."""

HIDDEN = """[hidden], dialog:not([open]), details:not([open]) > :not(summary),
    svg desc, svg metadata"""
HIDDEN_STYLE = block_of({"display": "none"})
HINTED = "[bgcolor], [background], font, body[text]"

_PAINTED = frozenset(("body", "table", "tbody", "thead", "tfoot", "tr", "td", "th", "marquee"))


def hints(element: Element) -> Block:
    """The style of an element that matches `HINTED`."""
    style: Style = {}
    tag = element.tag
    if tag in _PAINTED:
        if value := element.attr("bgcolor"):
            style["background-color"] = _old_colour(value)
        if element.attr("background"):
            style["background-image"] = True
    if tag in ("font", "body") and (value := element.attr("color" if tag == "font" else "text")):
        style["color"] = _old_colour(value)
    if tag == "font" and element.attr("size"):
        style["font-size"] = Length(NORMAL_FONT_PIXELS)
    return block_of(style)


def _old_colour(value: str) -> Colour | None:
    """These attributes know no functions and no opacity, and make some colour of anything."""
    value = value.strip().lower()
    found = None if "(" in value else colour(value)
    return found if found and found[3] == 1 else None
