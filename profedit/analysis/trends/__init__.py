"""How weights moved over a series of builds."""
