package mapping_test

import "testing"

func TestExcludeCoversACopyOfWhatIsAroundTheObject(t *testing.T) {
	const logged, user = "t(id int8, raw jsonb)", `{"id":1,"password":"x"}`
	newRig(t, `tables: [{name: t, from: value.user, exclude: [password], columns: {raw: value}}]`, logged).
		expect(value(`{"at":5,"user":`+user+`}`), `t: id=1 raw={"at":5,"user":{"id":1}}`)
	newRig(t, `tables: [{name: t, each: value.users, exclude: [password], columns: {raw: value}}]`, logged).
		expect(value(`{"users":[`+user+`]}`), `t: id=1 raw={"users":[{"id":1}]}`)

	outbox := connect(structOf(`user "type":"string","name":"io.debezium.data.Json"`), `{"user":"{\"id\":1,\"password\":\"x\"}"}`)
	newRig(t, `{format: {value: connect-json}, tables: [{name: t, from: value.user, exclude: [password], columns: {raw: value.user}}]}`, logged).
		expect(value(outbox), `t: id=1 raw={"id":1}`)
}
