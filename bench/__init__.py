"""Times ckplan beside PyTorch's best attention. Run `python -m bench --help` in the source folder."""
