"""One line for each measurement, with its target."""


class Report:
    def __init__(self):
        self.missed = 0

    def at_least(self, name, value, target, unit, detail):
        self._line(name, value, f">= {target:g}", value >= target, unit, detail)

    def at_most(self, name, value, target, unit, detail):
        self._line(name, value, f"<= {target:g}", value <= target, unit, detail)

    def _line(self, name, value, target, met, unit, detail):
        self.missed += not met
        print(f"{'ok  ' if met else 'MISS'} {name:<48}{value:8.2f} {unit:<3}{target:<8} {detail}", flush=True)


def ms(seconds):
    return f"{seconds * 1000:,.{1 if seconds > 0.001 else 2}f} ms"
