"""Select the artists of a plot by their group id."""


def get_curves(ax):
    return [line for line in ax.lines if line.get_gid() is None]


def get_data_artists(ax):
    return [artist for artist in ax.get_children() if artist.get_gid() == "data"]
