from bayesmilter.cli import main

main()
