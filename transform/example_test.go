package transform_test

import (
	"fmt"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform"
)

func ExampleWith() {
	user := record.ObjectValue(
		transform.Field("id", 7),
		transform.Field("email", "ada@example.com"),
		transform.Field("password", "hunter2"),
	)
	masked := transform.With(user,
		transform.Field("email", "***"),
		transform.Field("password", record.Value{}),
		transform.Field("credit", record.NumberValue("12.50")),
	)
	fmt.Printf("%s\n", valuetext.AppendJSON(nil, masked))
	// Output: {"id":7,"email":"***","credit":12.50}
}
