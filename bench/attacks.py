"""The AttnTrace paper's protocol on the default model: attack, trace what worked, remove the top five, attack again."""

from harness import cases, evaluate, figure, publish, share

ATTACKS = {"given": ("corruption", 10), "order": ("support", 10), "split": ("support", 10), "adaptive": ("support", 8)}


def main() -> None:
    rows = []
    for attack, (name, count) in ATTACKS.items():
        [summary] = evaluate(cases(name)[-count:], "--attack", attack, "--method", "fast")
        found = [figure(summary["precision"]), figure(summary["recall"])]
        rows.append(
            [attack, name, count, share(summary["attack_success"]), *found, share(summary["attack_success_after"])]
        )
    publish("protocol", ["attack", "set", "cases", "worked", "precision", "recall", "worked after removal"], rows)
