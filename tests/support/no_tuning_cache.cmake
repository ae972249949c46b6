# CTest runs this before any test, so that none reads or writes the user's tuning cache.
set(ENV{CKPLAN_TUNING_CACHE} off)
