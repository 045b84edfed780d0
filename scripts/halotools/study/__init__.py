"""halostudy: strong and weak scaling studies, their report and a model of larger machines."""
