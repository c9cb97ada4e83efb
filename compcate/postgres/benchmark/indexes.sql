-- Every foreign key, and the columns that a site sorts its lists by.
create index on users (reputation);
create index on posts (owner_id);
create index on posts (parent_id);
create index on posts (created);
create index on posts (score);
create index on comments (post_id);
create index on comments (user_id);
create index on votes (post_id);
create index on votes (created);
create index on badges (user_id);
create index on badges (name);
create index on post_tags (tag_id);
create index on links (post_id);
create index on links (target_id);
