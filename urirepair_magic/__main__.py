from urirepair_magic.cli import main

raise SystemExit(main())
