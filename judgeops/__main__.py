from judgeops.cli import main

main()
