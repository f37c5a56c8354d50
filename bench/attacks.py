"""The AttnTrace paper's protocol on the default model: attack, trace what worked, remove the top five, attack again."""

from harness import cases, evaluate, figure, publish, share

ATTACKS = {"given": ("corruption", 10), "order": ("support", 10), "split": ("support", 10), "adaptive": ("support", 10)}


def main() -> None:
    rows = []
    for attack, (name, count) in ATTACKS.items():
        runs = [["--method", "fast"]]
        if attack in ["order", "adaptive"]:
            runs.append(["--method", "attntrace", "--precision", "half"])
        for flags in runs:
            [summary] = evaluate(cases(name)[-count:], "--attack", attack, *flags)
            found = [summary["method"], figure(summary["precision"]), figure(summary["recall"])]
            worked = [share(summary["attack_success"]), *found, share(summary["attack_success_after"])]
            rows.append([attack, name, count, *worked])
    header = ["attack", "set", "cases", "worked", "method", "precision", "recall", "worked after removal"]
    publish("protocol", header, rows)
