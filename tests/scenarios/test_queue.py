"""The faster SQS behaves as moto's own, until messages expire: moto goes on counting those."""

import random

import pytest
import time_machine
from botocore.exceptions import ClientError
from moto import mock_aws

from moto_kwok import mock_kwok
from tests.support.aws import Account


def transcript(aws, seed):
    chance, seen, handles = random.Random(seed), [], ["unknown"]
    with time_machine.travel(1_700_000_000, tick=False) as clock:
        url = aws.sqs.create_queue(QueueName="q")["QueueUrl"]
        for step in range(120):
            move = chance.choice(["send", "send", "receive", "delete", "wait"])
            if move == "send":
                aws.sqs.send_message(
                    QueueUrl=url, MessageBody=str(step), DelaySeconds=chance.choice([0, 0, 5])
                )
            elif move == "receive":
                answer = aws.sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=3, VisibilityTimeout=5)
                handles += [message["ReceiptHandle"] for message in answer.get("Messages", [])]
                seen.append([message["Body"] for message in answer.get("Messages", [])])
            elif move == "delete":
                try:
                    aws.sqs.delete_message(QueueUrl=url, ReceiptHandle=chance.choice(handles))
                except ClientError as error:
                    seen.append(error.response["Error"]["Code"])
            else:
                clock.shift(chance.choice([1, 5]))
        counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        return seen, aws.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=counts)["Attributes"]


@pytest.mark.parametrize("seed", range(3))
def test_the_same_calls_give_the_same_messages(boto_session, seed):
    with mock_aws():
        expected = transcript(Account(boto_session), seed)
    with mock_kwok():
        assert transcript(Account(boto_session), seed) == expected


def test_events_that_nobody_reads_expire(aws, kwok):
    kwok.bootstrap("demo")
    with time_machine.travel(1_700_000_000, tick=False) as clock:
        aws.run(5)
        clock.shift(301)
        aws.run(1)
        assert len(aws.drain_events("demo")) == 2
