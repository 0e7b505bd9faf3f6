"""Dates, timestamps and type conversions."""

from tests.against_r.builders import EXACT, Case

DATE = 'as.Date("2021-01-30") + 9 * age'
# The range includes the start of daylight saving time, on 2021-03-14.
TIME = 'as.POSIXct("2021-03-11 22:30:10", tz = "America/New_York") + 9000 * age'
DATE_BREAKS = 'as.Date(c("2021-01-01", "2022-01-25", "2024-01-01"))'
TERMS = [
    *(f'cut({DATE}, "{unit}")' for unit in ("month", "quarter", "year", "5 months", "10 weeks", "100 days")),
    *(f'cut({TIME}, "{unit}")' for unit in ("day", "DSTday", "week", "12 hours", "900 mins")),
    f'cut({DATE}, "8 weeks", start.on.monday = FALSE)',
    f'cut({DATE}, "quarter", right = TRUE, include.lowest = TRUE)',
    f"cut({DATE}, {DATE_BREAKS})",
    f"cut({DATE}, {DATE_BREAKS}, right = TRUE)",
    f"cut({DATE}, 4, labels = FALSE)",
    f"cut(sort({DATE}), 3)",
    f'cut({DATE}, seq(as.Date("2020-12-31"), by = "5 months", length.out = 9))',
    f'cut({DATE}, seq(as.Date("2021-01-01"), as.Date("2024-01-01"), "year"))',
    f"factor(as.Date({TIME}))",
    f'factor(as.Date({TIME}, tz = "Asia/Tokyo"))',
    'as.character(as.POSIXct("2021-03-11", tz = "Europe/Paris") + 1800.5 * (age %% 3))',
    f"as.numeric({TIME})",
    f'as.numeric(difftime({TIME}, as.POSIXct("2021-03-01", tz = "UTC"), units = "hours"))',
    f'as.numeric({DATE} - as.Date("31/12/2020", format = "%d/%m/%Y"), units = "weeks")',
    f'I({TIME} > as.POSIXct("2021-03-15", tz = "UTC") + as.difftime(5, units = "hours"))',
    f"I({DATE} - min({DATE}))",
    "factor(as.integer(100000 * (age %% 3)))",
    "factor(100000 * (age %% 3))",
    'as.numeric(ifelse(u > 0.5, " 1e3 ", "0x1A"))',
    "cut(u, 3.7) + cut(v, c(-Inf, NA, 0, Inf))",
]
CASES = [Case("design", f"y ~ {term}", f"rf.model_matrix({'y ~ ' + term!r}, data)", EXACT) for term in TERMS]
