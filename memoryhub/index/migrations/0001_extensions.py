from django.contrib.postgres.operations import BtreeGinExtension
from django.db import migrations
from pgvector.django import VectorExtension


class Migration(migrations.Migration):
    operations = [VectorExtension(), BtreeGinExtension()]
