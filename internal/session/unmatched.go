package session

import "fmt"

// Unmatched says why there is nothing to read, if a pattern has found no partitions. Otherwise it is "".
func (p *Pipeline) Unmatched(partitions int) string {
	if p.Kafka.TopicPattern == "" || partitions > 0 {
		return ""
	}
	return fmt.Sprintf(`no topic matches "%s" yet; create one, or mend kafka.topic_pattern, which must match a whole name`,
		p.Kafka.TopicPattern)
}
