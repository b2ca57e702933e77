# Lockstep moving a stream of sample orders from Apache Kafka into PostgreSQL:
#
#   docker compose up --build --detach
#   docker compose exec postgres psql -U lockstep -c 'SELECT count(*) FROM orders'
#   docker compose kill lockstep && docker compose start lockstep
#   docker compose kill --signal HUP lockstep    # after an edit of examples/orders/lockstep.yaml
#   docker compose down --volumes
#
# The status page is at http://localhost:9464.
name: lockstep

x-kafka-image: &kafka-image apache/kafka:4.4.0

x-lockstep: &lockstep
  build: .
  read_only: true
  environment:
    KAFKA_BROKERS: kafka:19092
    DATABASE_URL: postgres://lockstep:lockstep@postgres:5432/lockstep?sslmode=disable
    LOCKSTEP_HTTP_LISTEN: 0.0.0.0:9464
  volumes:
    # The folder, since an editor replaces the file.
    - ./examples/orders:/etc/lockstep:ro

services:
  kafka:
    image: *kafka-image
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  postgres:
    image: postgres:15.18-bookworm
    ports: ["127.0.0.1:5432:5432"]
    environment:
      POSTGRES_USER: lockstep
      POSTGRES_PASSWORD: lockstep
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./examples/orders/schema.sql:/docker-entrypoint-initdb.d/schema.sql:ro
    healthcheck:
      # Over TCP, because the server that runs schema.sql answers on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=lockstep]
      interval: 2s
      retries: 30

  topic:
    image: *kafka-image
    command: [/opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --create, --if-not-exists, --topic, orders, --partitions, "8"]
    depends_on:
      kafka: {condition: service_healthy}

  migrate:
    <<: *lockstep
    command: [migrate, up]
    depends_on:
      postgres: {condition: service_healthy}

  lockstep:
    <<: *lockstep
    command: [run]
    restart: unless-stopped
    ports: ["127.0.0.1:9464:9464"]
    healthcheck:
      # The image has bash, and no HTTP client.
      test: [CMD, bash, -c, 'exec 3<>/dev/tcp/127.0.0.1/9464 && printf "GET /readyz HTTP/1.0\r\n\r\n" >&3 && head -n 1 <&3 | grep -q " 200 "']
      interval: 5s
      retries: 12
    depends_on:
      migrate: {condition: service_completed_successfully}
      topic: {condition: service_completed_successfully}

  producer:
    image: *kafka-image
    init: true
    command: [sh, -c, "sh /orders.sh | /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafka:19092 --topic orders"]
    volumes: ["./examples/orders/orders.sh:/orders.sh:ro"]
    depends_on:
      topic: {condition: service_completed_successfully}

volumes:
  kafka:
  postgres:
