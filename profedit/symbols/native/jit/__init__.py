"""The jitdump files in which runtimes describe the code that they make."""
