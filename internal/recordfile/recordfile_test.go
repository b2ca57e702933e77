package recordfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/internal/recordfile"
	"github.com/lockstep/lockstep/transform/format"
)

func TestFilesAreCutAsPeopleSaveThem(t *testing.T) {
	json := recordfile.Layout{Format: &format.Config{Value: format.JSON}, OpensArray: true}
	arrays := recordfile.Layout{Format: json.Format}
	keyed := recordfile.Layout{Format: json.Format, KeySeparator: ":"}
	csv := recordfile.Layout{Format: &format.Config{Value: format.CSV, CSV: format.CSVConfig{Columns: []string{"id", "full_name", "note"}, Delimiter: ","}}}
	tabs := recordfile.Layout{Format: &format.Config{Value: format.CSV, CSV: format.CSVConfig{Columns: []string{"a", "b", "c"}, Delimiter: "\t"}}, KeySeparator: "=>"}
	for _, c := range []struct {
		layout     recordfile.Layout
		file, want string
	}{
		{json, "{\n  \"a\": 1\n}\n\n{\"a\":\n2}\r\nNULL", "1:{\n  \"a\": 1\n} 5:{\"a\":\n2} 7:null"},
		{json, "{\"a\":\n{\"a\":2}\n", `1:{"a": 2:{"a":2}`},
		{json, "{\n  \"a\": 1,\n}\n{}", "1:{\n  \"a\": 1,\n} 4:{}"},
		{json, "\ufeff[\n  {\"a\": 1},\n  {\"a\": 2}\n]\n", `2:{"a": 1} 3:{"a": 2}`},
		{json, "[]", ""},
		{json, "[1]\n[2]", "1:[1] 2:[2]"},
		{json, "\xff\xfe{\x00}\x00\r\x00\n\x007\x00", "1:{} 2:7"},
		{arrays, "[\n1,2]", "1:[\n1,2]"},
		{keyed, "{\"id\":\n1}: {\n\"a\":1}\n{\"a\":2}\n7:NULL\n8:\n", "1:{\"id\":\n1}={\n\"a\":1} 4:{\"a\":2} 5:7=null 6:8="},
		{csv, "\ufeffID,Full Name,Note\r\n1,a,\"x\r\n\r\ny\"\r\n2,b,\r\n", "2:1,a,\"x\r\n\r\ny\" 5:2,b,"},
		{csv, "Orders,,\n,,\nid,full_name,remark\n1,a,b\n,,\n", "4:1,a,b"},
		{csv, "id,full_name,note\r1,a,b\r2,c,d\r", "2:1,a,b 3:2,c,d"},
		{csv, "1,,\n2,\"a,b\n3,id,note", "1:1,, 2:2,\"a,b 3:3,id,note"},
		{csv, "id,note,full_name\n1,a,b", "!line 1 is a header"},
		{csv, "id,full_name\n1,a", "!line 1 is a header"},
		{tabs, "key => a\tb\tc\n7 => \t2\t\n", "2:7=\t2\t"},
	} {
		entries, err := c.layout.Split([]byte(c.file))
		var shown []string
		for _, entry := range entries {
			key, value := "", string(entry.Value)
			if entry.Key != nil {
				key = string(entry.Key) + "="
			}
			if entry.Value == nil {
				value = "null"
			}
			shown = append(shown, fmt.Sprintf("%d:%s%s", entry.Line, key, value))
		}
		got := strings.Join(shown, " ")
		if err != nil && !strings.HasPrefix("!"+err.Error(), c.want) || err == nil && got != c.want {
			t.Errorf("%q\n got %q, %v\nwant %q", c.file, got, err, c.want)
		}
	}
}
