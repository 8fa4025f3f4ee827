"""The one error that users see as a message, without a traceback."""


class UserError(Exception):
    """Bad input or a refused request. The message names the file, the place, the cause and the way out."""
