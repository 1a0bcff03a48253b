from .cli.main import wmmd

raise SystemExit(wmmd())
