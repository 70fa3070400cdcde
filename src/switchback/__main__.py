from switchback.cli import main

main()
