"""Keeping users' text as text in Markdown and LaTeX."""

import re

_MARKDOWN_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_LATEX = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "Δ": r"$\Delta$", "η": r"$\eta$",
    "ε": r"$\varepsilon$", "θ": r"$\theta$", "ρ": r"$\rho$", "β": r"$\beta$", "σ": r"$\sigma$", "−": "$-$",
    "≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$", **{character: "\\" + character for character in "&%$#_{}"},
}  # fmt: skip


def markdown(text: object) -> str:
    """One line that renders as it reads."""
    line = re.sub(r"[\\`*_\[\]|$~#]|^[-+](?=[ -]|$)|^=", r"\\\g<0>", " ".join(str(text).split()))
    line = re.sub(r"^(\d+)([.)] )", r"\1\\\2", line)
    return re.sub(r"[&<>]", lambda match: _MARKDOWN_ENTITIES[match[0]], line)


def markdown_code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{' '.join(text.split())}{padding}{fence}"


def latex(text: object) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(str(text).split()))
