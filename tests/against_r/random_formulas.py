"""Seeded formulas that mix all the operators with many kinds of variable."""

import rformula_nl as rf

VARIABLES = [
    *["u", "v", "f", "g", "o", "flag"] * 3,
    *("log(skew)", "I(u^2)", "I(age > 40)", "poly(v, 2)", "ns(u, df = 3)", "bs(hour, 4)", "cut(age, 3)"),
    *("factor(size %% 3)", "scale(skew)", "incomplete", "C(f, contr.sum)", "cbind(u, v^2)", "relevel(f, 'mid')"),
]
OPERATORS = [" + ", " + ", " + ", ":", " * ", "/", " - ", " %in% "]


def generate_formulas(count):
    random = rf.RRandom(7)

    def choose_item(items):
        return items[random.sample(len(items), 1)[0]]

    def generate_expression(depth):
        if not depth or choose_item(range(5)) == 0:
            return choose_item(VARIABLES)
        text = generate_expression(depth - 1) + choose_item(OPERATORS) + generate_expression(choose_item(range(depth)))
        return choose_item([text, text, f"({text})", f"({text})", f"({text})^2"]) if depth < 3 else text

    formulas = {}
    while len(formulas) < count:
        text = generate_expression(3)
        if "^2^" not in text:
            formulas[f"y ~ {choose_item(['', '', '', '0 + '])}{text}{choose_item(['', '', '', '', ' - 1'])}"] = None
    return list(formulas)
