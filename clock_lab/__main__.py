from clock_lab.main import main

raise SystemExit(main())
