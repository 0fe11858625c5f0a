def tune(): ...


Tuning = 1
