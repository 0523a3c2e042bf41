"""Every option, declared once for Python and the command line. It loads no numerical library."""
