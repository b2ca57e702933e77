package integration

import "testing"

func TestTheManualVerifiesAndRebuilds(t *testing.T) {
	t.Parallel()
	w := newWalkthrough(t, "verify.md")
	w.topic.Produce(numbered(0, 1, 3)...)
	w.Drain(intoSales)
	expectWords(t, w.follow("Prove that the tables are right"), "Equal to a replay of 3 records.", `"verdict": "equal"`)
	expectWords(t, w.follow("Make a table right"), "missing (n): (1)", "extra (n): (101)", "Done.")
	w.DB.Expect(`SELECT n FROM sales ORDER BY n`, "1", "2", "3")
}
