"""Ways of typing a command that people and agents really try."""


def test_ids_may_follow_their_option_with_spaces(sqlite_board):
    for _ in range(3):
        sqlite_board.add()
    added = sqlite_board.tam("--json", "task", "add", "--depends-on", 1, 2, "Ship", "--tags", "a,b").data["task"]
    assert (added["title"], added["depends_on"], added["tags"]) == ("Ship", [1, 2], ["a", "b"])
    assert sqlite_board.tam("--json", "task", "depend", 3, "--on", 1, 2).data["task"]["depends_on"] == [1, 2]
    assert sqlite_board.tam("--json", "task", "depend", "--on", 1, 2).data["task"]["id"] == 2


def test_a_dash_for_text_is_not_stored_in_place_of_what_was_piped(sqlite_board):
    error = sqlite_board.tam("--json", "task", "add", "T", "--description", "-", stdin="The body").error
    assert error["code"] == "invalid" and "--description-file -" in error["message"]


def test_help_is_a_command_too(sqlite_board):
    assert sqlite_board.tam("help").out == sqlite_board.tam("--help").out != ""
    assert sqlite_board.tam("help", "task", "add").out == sqlite_board.tam("task", "add", "--help").out != ""
