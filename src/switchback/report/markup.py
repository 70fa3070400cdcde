"""Keeping users' text as text in Markdown and LaTeX."""

import html
import re
import unicodedata
from functools import cache

_TEXT = {
    "\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless", ">": "textgreater",
    "|": "textbar", "`": "textasciigrave", "'": "textquotesingle", "–": "textendash", "—": "textemdash", "…": "dots",
    "‘": "textquoteleft", "’": "textquoteright", "“": "textquotedblleft", "”": "textquotedblright", "°": "textdegree",
    "ß": "ss", "ø": "o", "Ø": "O", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ł": "l", "Ł": "L", "ı": "i", "§": "S",
    "£": "pounds", "€": "texteuro", "†": "dag", "•": "textbullet", "¿": "textquestiondown", "¡": "textexclamdown",
}  # fmt: skip
_GREEK = """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau
upsilon varphi chi psi omega"""
_CAPITALS = "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P - Sigma T Upsilon Phi X Psi Omega"
_MATH = {
    **{chr(code): name for code, name in enumerate(_GREEK.split(), ord("α"))},
    **{chr(code): name for code, name in enumerate(_CAPITALS.split(), ord("Α")) if name != "-"},
    "−": "-", "≤": "le", "≥": "ge", "≈": "approx", "≠": "ne", "±": "pm", "×": "times", "·": "cdot", "∞": "infty",
    "→": "to", "←": "gets", "↑": "uparrow", "↓": "downarrow", "√": "surd", "∇": "nabla", "∂": "partial", "∈": "in",
    "∑": "Sigma", "∝": "propto", "∼": "sim", "‖": "Vert", "ℓ": "ell", "ϵ": "epsilon", "ϕ": "phi", "∆": "Delta",
    "÷": "div", "′": "prime", "⁄": "/",
}  # fmt: skip
_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327"
_ACCENTS = dict(zip(_MARKS, "`'^~=u.\"rHvdc", strict=True))
_PLAIN = re.compile(r"\+?[\d.]{2,}|[A-Za-z\d]*", re.ASCII)  # most fields of a long table
_SCRIPTS = {"<super>": "\\textsuperscript", "<sub>": "\\textsubscript"}


def markdown(text: object) -> str:
    """One line that renders as it reads."""
    if _PLAIN.fullmatch(line := str(text)):
        return line
    line = re.sub(r"[\\`*_\[\]|$~#]|^[-+](?=[ -]|$)|^=", r"\\\g<0>", " ".join(line.split()))
    return html.escape(re.sub(r"^(\d+)([.)] )", r"\1\\\2", line), quote=False)


def markdown_code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{' '.join(text.split())}{padding}{fence}"


def latex(text: object) -> str:
    """One line that pdflatex sets with no package, in either of its usual font encodings."""
    if _PLAIN.fullmatch(line := str(text)):
        return line
    line = unicodedata.normalize("NFC", " ".join(line.split()))
    return re.sub(r"([-,])(?=\1)", r"\1{}", "".join(map(_latex_character, line)))  # `--` would be a dash


@cache
def _latex_character(character: str) -> str:
    if name := _TEXT.get(character):
        return f"\\{name}{{}}"
    if name := _MATH.get(character):
        if not name.isalpha():
            return f"\\ensuremath{{{{{name}}}}}"
        return f"\\ensuremath{{\\{name}}}" if name[1:] else f"\\ensuremath{{\\mathrm{{{name}}}}}"
    if character in "&%$#_{}":
        return "\\" + character
    if character in '[]*"':  # after `\\`, the first three would be its options
        return '\\texttt{"}' if character == '"' else f"{{{character}}}"
    if character.isascii() and character.isprintable():
        return character
    base, *marks = list(unicodedata.normalize("NFD", character))
    if marks and marks[-1] in _ACCENTS and base.isascii():
        return f"\\{_ACCENTS[marks[-1]]}{{{latex(''.join([base, *marks[:-1]]))}}}"
    if (plain := unicodedata.normalize("NFKC", character)) != character:
        return f"{_SCRIPTS.get(unicodedata.decomposition(character).partition(' ')[0], '')}{{{latex(plain)}}}"
    code = f"\\allowbreak{{[}}U+{ord(character):04X}{{]}}"  # pdflatex has no glyph for it; XeTeX and LuaTeX may
    return f"\\ifdefined\\Umathchar {character}\\else{code}\\fi{{}}" if character.isprintable() else code
