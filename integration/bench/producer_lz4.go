package main

import (
	"bytes"
	"errors"
	"sync"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// kafkaLZ4 writes the frames of Kafka's own producer: blocks of 64 KiB, and no checksum beside the batch's.
// franz-go's have one more, which librdkafka checks and the peers' Java client passes over.
type kafkaLZ4 struct{ writers sync.Pool }

func (c *kafkaLZ4) Compress(dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	w, pooled := c.writers.Get().(*lz4.Writer)
	if !pooled {
		w = lz4.NewWriter(nil)
	}
	defer c.writers.Put(w)
	w.Reset(dst)
	optionErr := w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
	_, writeErr := w.Write(src)
	if err := errors.Join(optionErr, writeErr, w.Close()); err != nil {
		panic(err) // The options are valid, and a buffer takes everything.
	}
	return dst.Bytes(), kgo.CodecLz4
}
