from moto_kwok.cli import main

raise SystemExit(main())
