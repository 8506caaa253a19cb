"""Small projects for `loopctl demo`, each with a loop file and the replies of a scripted model."""
