from pcntr.cli import main

main()
