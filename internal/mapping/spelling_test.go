package mapping_test

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

func TestPathFindsItsFieldAsAColumnDoes(t *testing.T) {
	r := newRig(t, `tables: [{name: t, columns: {total: value.unit_price * value.quantity}}]`, "t(total text)")
	r.expect(value(`{"UnitPrice":2.55,"Quantity":6}`), "t: total=15.30")
	r.rejects(value(`{"UnitPrice":2.55,"unitPrice":3,"Quantity":6}`), "ambiguous_field", `["UnitPrice"]`)
	// The exact name wins, and leaves the other unread.
	r.rejects(value(`{"UnitPrice":2.55,"unit_price":3,"Quantity":6}`), "unknown_field", "UnitPrice")
	r.expect(value(`{"UnitPrice":1,"Quantity":6}`), "t: total=6")

	r = newRig(t, `tables: [{name: t, columns: {n: 'value["unit_price"]'}}]`, "t(n text)")
	r.rejects(value(`{"UnitPrice":2.55}`), "unknown_field", "UnitPrice")
}

func TestFieldHashedUnderAnotherSpellingIsNotGathered(t *testing.T) {
	want := fmt.Sprintf(`t: hash=%x extra={"n":1}`, sha256.Sum256([]byte("a@b.c")))
	for entry, in := range map[string]string{
		`columns: {hash: sha256(value.email)}`:                        `{"Email":"a@b.c","n":1}`,
		`from: value.user, columns: {hash: sha256(value.User.email)}`: `{"USER":{"Email":"a@b.c","n":1}}`,
		`each: value.all_users, columns: {hash: sha256(item.e_mail)}`: `{"allUsers":[{"eMail":"a@b.c","n":1}]}`,
	} {
		r := newRig(t, `tables: [{name: t, unknown_fields: {into: extra}, `+entry+`}]`, "t(hash text, extra jsonb)")
		r.expect(value(in), want)
	}
}

func TestExcludeAppliesToTheObjectUnderAnotherSpelling(t *testing.T) {
	r := newRig(t, `tables: [{name: t, from: value.User, exclude: [password], columns: {raw: value.user}}]`, "t(raw jsonb)")
	r.expect(value(`{"User":{"id":1,"Password":"x"}}`), `t: raw={"id":1}`)
}

func TestTombstoneFindsARenamedKeyUnderAnotherSpelling(t *testing.T) {
	r := newRig(t, "format: {key: json}\n"+`tables: [{name: t, mode: upsert, columns: {id: value.account_no + 1}}]`, "t(id int8 key)")
	r.expect(tombstone(`{"AccountNo":1}`), "delete t: id=2")
}

func TestCreateRenamesAFieldUnderAnotherSpelling(t *testing.T) {
	r := newRig(t, connectJSON+`tables: [{name: t, create: true, mode: upsert, columns: {id: value.order_id}}]`)
	schema := structOf("OrderId int32")
	_, err := r.rows(value(connect(schema, `{"OrderId":1}`)).key(connect(schema, `{"OrderId":1}`)))
	must(t, err)
	r.expectDDL("create t(id integer not null) key id")
}

func TestDeleteDoesNotTakeALikeNameForAFieldInDoubt(t *testing.T) {
	r := newRig(t, `
format: {envelope: debezium}
tables: [{name: t, fields: none, key: [ref], replica_identity: default, columns: {ref: value.id}}]`, "t(ref int8 key)")
	r.expect(value(`{"op":"c","after":{"_id":1,"id":7}}`).key(`{"_id":1}`), "t: ref=7")
	r.holds(value(`{"op":"d","before":{"_id":1,"id":0}}`).key(`{"_id":1}`), "would not have found its own row")
}
