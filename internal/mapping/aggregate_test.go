package mapping_test

import "testing"

const (
	totals    = "t(status text key, n int8, amount int8)"
	newOrder  = `{"id":1,"status":"new","amount":10}`
	paidOrder = `{"id":1,"status":"paid","amount":15}`
)

func aggregating(t *testing.T, format, settings string) *rig {
	return newRig(t, format+`tables: [{name: t, mode: aggregate, aggregate: {n: count, amount: sum}, `+settings+`}]`, totals)
}

func TestAggregateRejectsWhatItCannotTakeBack(t *testing.T) {
	for _, where := range []string{``, `where: value.status == "new"`} {
		r := aggregating(t, debezium, where)
		r.expect(change("c", "null", newOrder), "t: status=new n=1 amount=10")
		r.expect(change("r", "null", newOrder), "t: status=new n=1 amount=10")
		for _, in := range []input{change("u", newOrder, paidOrder), change("u", "null", paidOrder), deleteOf(paidOrder)} {
			r.rejects(in, unread, "roll-ups", "where")
		}
		r.expect(tombstone(`{"id":1}`))
	}
	aggregating(t, debezium, `where: source.table == "other"`).expect(change("u", newOrder, paidOrder))
	aggregating(t, "", ``).rejects(value(`{"status":"paid","__op":"u"}`), unread, "roll-ups")
	aggregating(t, "", `where: value.__op != "r"`).expect(value(`{"status":"paid","__op":"u"}`), "t: status=paid n=1")
}

func TestAggregateCountsTheChangesThatWhereNames(t *testing.T) {
	r := aggregating(t, debezium, `where: op == "c"`)
	r.expect(change("u", newOrder, paidOrder))
	r.expect(deleteOf(paidOrder))

	r = aggregating(t, debezium, `where: op != "r"`)
	r.expect(change("u", newOrder, paidOrder), "t: status=paid n=1 amount=15")
	r.expect(deleteOf(paidOrder), "t: status=paid n=1 amount=15")
	r.expect(tombstone(`{"id":1}`))
}

func TestAggregateNeverCountsPlaceholders(t *testing.T) {
	keyOnly := deleteOf(`{"id":1,"status":"","amount":0}`)
	aggregating(t, debezium, `where: op == "d"`).rejects(keyOnly, undeclared, "REPLICA IDENTITY FULL")
	aggregating(t, debezium, `where: op == "d" && value.status == "paid"`).rejects(keyOnly, undeclared)
	aggregating(t, debezium, `where: op == "d", replica_identity: full`).expect(keyOnly, "t: status= n=1 amount=0")
	aggregating(t, debezium, `where: op == "d", fields: none, columns: {status: topic}`).expect(keyOnly, "t: status=events n=1")
}
